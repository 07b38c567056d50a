% How family relations compose, to be learned. Each example brings a chain of people, and asks what the last
% is to the first:  step(I, R) says that person I + 1 is the R of person I.
#defined step/2.
inputs(0).

word(father, parent, male).               word(mother, parent, female).
word(son, child, male).                   word(daughter, child, female).
word(brother, sibling, male).             word(sister, sibling, female).
word(husband, spouse, male).              word(wife, spouse, female).
word(grandfather, grandparent, male).     word(grandmother, grandparent, female).
word(grandson, grandchild, male).         word(granddaughter, grandchild, female).
word(uncle, parents_sibling, male).       word(aunt, parents_sibling, female).
word(nephew, siblings_child, male).       word(niece, siblings_child, female).
word("father-in-law", spouses_parent, male).  word("mother-in-law", spouses_parent, female).
word("son-in-law", childs_spouse, male).      word("daughter-in-law", childs_spouse, female).

% Someone's A's B is their K, or has no name. Where the data asks for no rule, there is none.
hypothesis(then(A, B), (K; none)) :- word(_, A, _), word(_, B, _), word(_, K, _).
prior(then(A, B), none, 100) :- word(_, A, _), word(_, B, _).

% kin(I, L, K): person L is the K of person I. Of several ways, the one through the latest person J counts.
kin(I, I + 1, K) :- step(I, R), word(R, K, _).
way(I, J, L, K) :- kin(I, J, A), kin(J, L, B), chosen(then(A, B), K), K != none.
later(I, J, L) :- way(I, M, L, _), step(J, _), I < J < M.
kin(I, L, K) :- way(I, J, L, K), not later(I, J, L).

result(R) :- step(I, Last), not step(I + 1, _), kin(0, I + 1, K), word(Last, _, G), word(R, K, G).
