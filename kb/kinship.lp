% Who is related to whom in a story. Each example brings its own people and its own question:
%   mentions(I, A, B)   input I says what B is to A
%   asked(A, B)         what is B to A?
#defined mentions/3.  #defined asked/2.

concept(relation, R) :- word(R, _, _).
inputs(1..20).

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

% means(K, K1, K2): someone's K is their K1's K2.
means(grandparent, parent, parent).       means(grandchild, child, child).
means(parents_sibling, parent, sibling).  means(siblings_child, sibling, child).
means(spouses_parent, spouse, parent).    means(childs_spouse, child, spouse).
means(siblings_spouse, sibling, spouse).  means(spouses_sibling, spouse, sibling).

% then(K1, K2, K): someone's K1's K2 is their K. Couples stay together and share their children.
then(self, K, K) :- word(_, K, _).
then(K1, K2, K) :- means(K, K1, K2).
then(K, sibling, K) :- K = (sibling; child; grandchild; siblings_child; parents_sibling; spouses_sibling).
then(K, spouse, K) :- K = (parent; grandparent; spouses_parent).
then((spouse; self), child, child).       then(spouse, spouse, self).
then(parent, child, sibling).             then(sibling, parent, parent).
then(child, parent, self).                then(grandchild, parent, child).
then(grandparent, child, parents_sibling).    then(parents_sibling, parent, grandparent).
then(siblings_child, parent, sibling).    then(siblings_spouse, child, siblings_child).
then(childs_spouse, child, grandchild).   then(childs_spouse, spouse, child).
then(spouses_parent, child, spouses_sibling). then(spouses_sibling, parent, spouses_parent).
% A long story passes through relatives for whom its words have no name.
then(parents_sibling, child, cousin).     then(cousin, parent, parents_sibling).
then(siblings_spouse, spouse, sibling).   then(spouses_sibling, child, siblings_child).
then(K, spouse, K) :- K = (parents_sibling; spouses_sibling; siblings_child; grandchild; cousin).
younger(grandchild, great_grandchild; siblings_child, siblings_grandchild).
then(K, child, Y; Y, parent, K; Y, sibling, Y) :- younger(K, Y).
then(cousin, sibling, cousin).
then(K0, K, K3) :- means(K, K1, K2), then(K0, K1, Between), then(Between, K2, K3).

% A story may lead to a person in several ways. Follow the shortest, and of those the first that it tells.
within(A, 0) :- asked(A, _).
within(B, N + 1) :- within(A, N), mentions(_, A, B), input(N).
away(A, N) :- within(A, _), N = #min { M : within(A, M) }.
way(I, B) :- mentions(I, A, B), away(A, N), away(B, N + 1).
link(A, R, B) :- mentions(I, A, B), relation(I, R), I = #min { J : way(J, B) }.

% kin(B, K): B is the K of the person whom the question starts from.
kin(A, self) :- asked(A, _).
kin(B, K) :- kin(A, K1), link(A, R, B), word(R, K2, _), then(K1, K2, K).
gender(B, G) :- link(_, R, B), word(R, _, G).

% A child's other parent is a spouse.
named(K) :- asked(_, B), kin(B, K).
named(spouse) :- named(self).
result(R) :- asked(_, B), named(K), gender(B, G), word(R, K, G).
