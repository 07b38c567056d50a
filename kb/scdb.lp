% Images of shapes, after SCDB (Lucieri et al., 2020). An image is in class C1, result 1,
% when it shows one of three combinations of shapes.

attribute(hex_star; ell_star; te_starmarker).
attribute(hexagon; star; ellipse; triangle; starmarker).
columns(attributes, (hex_star, ell_star, te_starmarker, hexagon, star, ellipse, triangle, starmarker)).
inputs(1).

% Its shapes make a combination,
:- hexagon(I), star(I), not hex_star(I).
:- ellipse(I), star(I), not ell_star(I).
:- triangle(I), ellipse(I), starmarker(I), not te_starmarker(I).

% and a combination needs all of them.
:- hex_star(I), { hexagon(I); star(I) } < 2.
:- ell_star(I), { ellipse(I); star(I) } < 2.
:- te_starmarker(I), { triangle(I); ellipse(I); starmarker(I) } < 3.

result(1) :- hex_star(0).
result(1) :- ell_star(0).
result(1) :- te_starmarker(0).
result(0) :- not result(1).
