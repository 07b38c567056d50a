% BDD-OIA: 21 things that a camera may see decide what a car can do.
% The result has four parts, each 0 or 1: forward, stop, left and right.
inputs(1).
action(0, forward; 1, stop; 2, left; 3, right).

attribute(follow; road_clear; green_light).
attribute(car; person; rider; other_obstacle; red_light; traffic_sign).
attribute(left_follow; left_lane; left_green_light; right_follow; right_lane; right_green_light).
attribute(left_obstacle; no_left_lane; left_solid_line; right_obstacle; no_right_lane; right_solid_line).
columns(attributes, (
    follow, road_clear, green_light, car, person, rider, other_obstacle, red_light, traffic_sign,
    left_follow, left_lane, left_green_light, right_follow, right_lane, right_green_light,
    left_obstacle, no_left_lane, left_solid_line, right_obstacle, no_right_lane, right_solid_line)).

% "1 { a; b }" reads "a or b".
invited(forward) :- 1 { follow(0); road_clear(0); green_light(0) }.
invited(stop)    :- 1 { car(0); person(0); rider(0); other_obstacle(0); red_light(0); traffic_sign(0) }.
invited(left)    :- 1 { left_follow(0); left_lane(0); left_green_light(0) }.
invited(right)   :- 1 { right_follow(0); right_lane(0); right_green_light(0) }.

barred(forward) :- invited(stop).
barred(left)    :- 1 { left_obstacle(0); no_left_lane(0); left_solid_line(0) }.
barred(right)   :- 1 { right_obstacle(0); no_right_lane(0); right_solid_line(0) }.

% The rules have exceptions: a frame may allow or refuse an action whatever they say. How often it does is
% learned for each action. With exceptions=0 the rules are strict.
#const exceptions = 1.
unknown(A, by_rule) :- action(_, A).
unknown(A, (allowed; refused)) :- action(_, A), exceptions = 1.
prior(A, by_rule, 18) :- action(_, A).
prior(A, (allowed; refused), 1) :- action(_, A), exceptions = 1.

possible(A) :- chosen(A, by_rule), invited(A), not barred(A).
possible(A) :- chosen(A, allowed).

result(K, 1) :- action(K, A), possible(A).
result(K, 0) :- action(K, A), not possible(A).
