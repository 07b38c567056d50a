% What a field guide says of seven kinds of animal. There is no result: each example sets the facts
% that describe its animal, such as trait(milk) and legs(4), and the rules say what it can be.
concept(kind, (mammal; bird; reptile; fish; amphibian; insect; invertebrate)).
columns(kind, (mammal, bird, reptile, fish, amphibian, insect, invertebrate)).
inputs(1).

#external trait(hair; feathers; eggs; milk; airborne; aquatic; predator; toothed).
#external trait(backbone; breathes; venomous; fins; tail; domestic; catsize).
#external legs(0..8).

% Two traits settle the matter.
:- trait(milk), not kind(0, mammal).
:- trait(feathers), not kind(0, bird).

always(mammal, (milk; backbone; breathes)).
always(bird, (feathers; eggs; backbone; breathes; tail)).
always(reptile, (backbone; breathes; tail)).
always(fish, (aquatic; toothed; backbone; fins; tail)).
always(amphibian, (eggs; aquatic; backbone; breathes)).
always(insect, eggs).
:- kind(0, K), always(K, T), not trait(T).

never(fish, breathes).
never((insect; invertebrate), backbone).
:- kind(0, K), never(K, T), trait(T).

stands_on(bird, 2; fish, 0; amphibian, 4; insect, 6).
:- kind(0, K), stands_on(K, N), not legs(N).
