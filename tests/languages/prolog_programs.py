"""Prolog programs for the grounder: some as people write them, and random ones.

Each defines p(Labels, Result) over the labels 0, 1 and 2.
"""

import random

LIBRARIES = """:- style_check(-singleton).
:- use_module(library(clpfd)).
:- use_module(library(dcg/basics)).
"""

# These compile however many labels there are.
LONG = {
    "foldl": "p(L, R) :- foldl([X, A, B]>>(B is A + X), L, 0, R).",
    "sum_list": "p(L, R) :- sum_list(L, S), R is S mod 7.",
    "weighted sum": """p(L, R) :- sums(L, 1, R).
        sums([], _, 0).
        sums([X|Xs], W, S) :- V is -W, sums(Xs, V, T), S is T + W * X.""",
    "two sums": """p(L, R) :- length(L, N), H is N // 2, length(A, H), append(A, B, L),
        sum_list(A, X), sum_list(B, Y), Z is 3 * X + 1, R is Z - Y.""",
    "max by cut": """p([X|L], R) :- foldl(bigger, L, X, R).
        bigger(X, Y, X) :- X >= Y, !.
        bigger(_, Y, Y).""",
    "max by two tests": """p([X|L], R) :- top(L, X, R).
        top([], M, M).
        top([X|Xs], M, R) :- X > M, top(Xs, X, R).
        top([X|Xs], M, R) :- X =< M, top(Xs, M, R).""",
    "accumulator in clauses": """p(L, R) :- run(L, 0, R).
        run([], A, A).
        run([0|L], A, R) :- run(L, A, R).
        run([1, X|L], A, R) :- B is A - X, run(L, B, R).
        run([2|L], A, R) :- ( L = [X|_] -> B is A + X, run(L, B, R) ; run(L, A, R) ).""",
    "accumulator in clpfd": """p(L, R) :- run(L, 0, R).
        run([], A, A).
        run([X|L], A, R) :- X #> 0, B #= A + X, run(L, B, R).
        run([X|L], A, R) :- X #= 0, B #= A // 2, run(L, B, R).""",
    "max_list": "p(L, R) :- max_list(L, A), min_list(L, B), R is A - B.",
    "count": "p(L, R) :- aggregate_all(count, (member(X, L), X > 0), R).",
    "aggregate": """p(L, S-M) :-
        aggregate_all(sum(X), (member(X, L), X < 2), S), aggregate_all(max(X), member(X, L), M).""",
    "include": "p(L, R) :- include(==(1), L, Ones), length(Ones, R).",
    "findall": r"p(L, R) :- findall(X, (member(X, L), X \== 1), Xs), length(Xs, R).",
    "setof": "p(L, R) :- setof(X, member(X, L), R).",
    "forall": "p(L, R) :- ( forall(nextto(A, B, L), A =< B) -> R = sorted ; R = unsorted ).",
    "negation": r"p(L, ok) :- \+ append(_, [1, 1|_], L).",
    "first place": "p(L, R) :- ( nth1(I, L, 2) -> R = I ; R = none ).",
    "any place": "p(L, R) :- nth0(R, L, 2).",
    "index": "p([I|L], R) :- nth0(I, L, R).",
    "map": """p(L, R) :- maplist(flip, L, R).
        flip(0, 2). flip(1, one). flip(2, 0).""",
    "automaton": """p(L, R) :- foldl(move, L, even, R).
        move(0, S, S). move(1, even, odd). move(1, odd, even). move(2, _, even).""",
    "palindrome": "p(L, R) :- ( reverse(L, L) -> R = true ; R = false ).",
    "brackets": """p(L, R) :- ( phrase(nested, L) -> R = yes ; R = no ).
        nested --> [].
        nested --> [0], nested.
        nested --> [1], nested, [2], nested.""",
    "stack": """p(L, R) :- foldl(stack, L, [], S), length(S, R).
        stack(0, S, S). stack(1, S, [open|S]). stack(2, [open|S], S).""",
    "ambiguous grammar": """p(L, yes) :- phrase(s, L).
        s --> [0] ; [1], s ; [1], s, [2], s.""",
    "grammar with cuts": r"""p(L, R) :- ( phrase(sum(_), L) -> R = 1 ; R = 0 ).
        sum(T) --> item(A), ( [2], \+ [2] -> sum(B), { T = A + B } ; { T = A } ).
        item(x) --> [0], !.
        item(T) --> [1], sum(T), [1], !.
        item(y) --> [1].""",
    "two kinds of brackets": """p(L, yes) :- phrase(mirror, L).
        mirror --> [] ; [X], { X < 2 }, mirror, [X].""",
    "left recursion": """:- table e//0.
        p(L, yes) :- phrase(e, L).
        e --> e, [2], e.
        e --> [0] ; [1] ; [1], e.""",
    "runs": """p(L, R) :- phrase(runs(R), L).
        runs(N) --> [X], !, rest(X), runs(M), { N is M + 1 }.
        runs(0) --> [].
        rest(X) --> [X], !, rest(X).
        rest(_) --> [].""",
    "reach": """:- table reach/2.
        p(L, R) :- length(L, N), Last is N - 1, ( reach(L, Last) -> R = 1 ; R = 0 ).
        reach(_, 0).
        reach(L, J) :- reach(L, I), nth0(I, L, X), ( J is I + X ; X =:= 2, J is I - 1 ), J >= 0.""",
    "clpfd sum": "p(L, R) :- L ins 0..2, sum(L, #=, R).",
    "clpfd before recursion": """p([], 0).
        p([X|Xs], S) :- S #= X + T, p(Xs, T).""",
    "clpfd carry": """p(L, [C|Ds]) :- add(L, Ds, C).
        add([], [], 0).
        add([X|Xs], [D|Ds], C) :- C in 0..2, D in 0..1, X + In #= D + 2 * C, add(Xs, Ds, In).""",
    "clpfd chain": "p(L, R) :- ( chain(L, #=<) -> R = 1 ; R = 0 ).",
    "dif": """p([_], ok).
        p([A, B|L], R) :- dif(A, C), C = B, p([B|L], R).""",
    "rules with =>": """p(L, R) :- zeros(L, 0, R).
        zeros([], N, R) => R = N.
        zeros([0|L], N, R) => M is N + 1, zeros(L, M, R).
        zeros([X|L], N, R), X > 0 => zeros(L, N, R).""",
    "gcd": """p(L, R) :- foldl(euclid, L, 12, R).
        euclid(X, G, R) :- Y is 3 * X + 2, gcd(Y, G, R).
        gcd(A, A, A) :- !.
        gcd(A, B, G) :- ( A > B -> C is A - B, gcd(C, B, G) ; C is B - A, gcd(A, C, G) ).""",
    "catch": """p(L, R) :- foldl(quotient, L, 0, R).
        quotient(X, A, B) :- catch(Q is 2 // X, _, Q = 0), B is max(A, Q).""",
    "guarded division": r"""p(L, R) :- foldl(rest, L, 1, R).
        rest(X, A, B) :- ( X =\= A -> B is 2 // (X - A) mod 3 ; B = A ).""",
    "subset sum": """p(L, R) :- subset_sum(L, R).
        subset_sum([], 0).
        subset_sum([X|Xs], S) :- subset_sum(Xs, T), ( S = T ; X > 0, S is T + X, S =< 3 ).""",
}

SHORT = {
    "msort": "p(L, R) :- msort(L, R).",
    "sort": "p(L, R) :- sort(L, S), sort(0, @>=, L, D), R = [S, D].",
    "permutation": "p([A, B, C|_], R) :- permutation([A, B, C], R), R = [X, Y, _], X < Y.",
    "tuples": "p([A, B, C|_], R) :- ( A = 0 -> R = (B, [C, f(A, C)]) ; A = 1 -> R = frac(B, 2) ; R = [] ).",
    "soft cut": "p([A, B|L], R) :- ( member(X, L), X > A *-> R is X + B ; R = none ).",
    "cut in a branch": "p([A, B, C|_], R) :- member(X, [A, B]), ( X = 1, ! ; X = C ), R = X.\np(_, last).",
    "cut in call": "p([A, B|_], R) :- call((member(X, [A, B]), !)), ( R = X ; R = other ).",
    "once": "p(L, R) :- once((append(_, [X, Y|_], L), X < Y)), R is 3 * X + Y.",
    "endless choices": "p([A, B|_], R) :- between(1, inf, R), R * R > A + 3 * B, !.",
    "bagof": "p(L, K-N) :- bagof(I, nth0(I, L, K), Is), length(Is, N).",
    "text": "p([A, B|_], R) :- atomic_list_concat([A, B], R0), atom_length(R0, N), R = R0-N.",
    "terms": """p([A, B|_], [N, I, U]) :-
        T =.. [f, A, B], functor(T, _, N), arg(I, T, 1), copy_term(g(T, _), g(U, _)).""",
    "unbound": """p([A, B|_], R) :-
        ( A = 1 -> X = B ; true ), ( var(X) -> R = free ; X == 2 -> R = two ; R = X ).""",
    "aliases": r"""p([A, B|_], R) :-
        ( A = 1 -> X = Y ; true ), ( X == Y -> R = B ; X = 1, Y \= 1 -> R = 8 ; R = 9 ).""",
    "labeling": "p([A, B|_], X-Y) :- [X, Y] ins 0..3, X + Y #= A + B, X #< Y, label([X, Y]).",
    "open constraint": "p([A, B|_], R) :- X #> A, X #< 3, ( integer(X) -> R = X ; X = 2, R = B ).",
    "constraint and cut": "p([A, B|_], R) :- R #> A, pick(B, R).\npick(B, B) :- !.\npick(_, 2).",
    "all_different": "p([A, B, C|_], R) :- all_different([A, B, C]), element(I, [A, B, C], 1), R #= I * A.",
    "moded table": ":- table low(_, min).\nlow(L, X) :- member(X, L).\np(L, R) :- low(L, R).",
    "counted table": """:- table to/2.
        to(_, 0).
        to(L, J) :- to(L, I), nth0(I, L, J).
        p(L, R) :- aggregate_all(count, to(L, _), R).""",
    "assoc": "p([A, B, C|_], R) :- list_to_assoc([0-a, 1-b], T), put_assoc(A, T, B, U), get_assoc(C, U, R).",
    "pairs": "p([A, B, C|_], R) :- keysort([A-x, B-y, C-z], S), pairs_values(S, R).",
    "select": "p([A|L], R) :- select(A, L, Rest), sum_list(Rest, R).",
    "closure": "p([A, B, C|_], R) :- nth0(A, [B + C, B * C, B - C], E), R is E.",
    "floats": "p([A, B|_], R) :- R is A * 0.5 + B.",
    "throw": "p([A, B|_], R) :- catch((member(R, [A, B]), ( R = 2 -> throw(two) ; true )), two, R = caught).",
}

# Goals that answer differently, or not at all, when their arguments are still unbound.
HELPERS = r"""
bigger(X, Y, X) :- X >= Y, !.
bigger(_, Y, Y).
next(0, 1). next(1, 2). next(1, 0).
total([], 0).
total([X|Xs], S) :- total(Xs, T), S is T + X.
twice(X) --> [X], [X].
some(X, _, X).
some(X, Y, Z) :- X < Y, !, ( Z = Y ; Z = 0 ).
some(_, _, 1).
down(0, 0) :- !.
down(N, R) :- N > 0, M is N - 1, down(M, S), R is (S + N) mod 3.
:- table linked/3.
linked(L, X, Y) :- nth0(X, L, Y).
linked(L, X, Y) :- linked(L, X, Z), linked(L, Z, Y).
"""
_TESTS = r"""{x} = {y} | {x} \= {y} | {x} == {y} | {x} \== {y} | {x} =< {y} | {x} > {y} | {x} @< {y} | {x} = 1
    | dif({x}, {y}) | next({x}, {y}) | \+ next({x}, {y}) | integer({x}) | member({x}, [0, 2]) | {x} #\= {y}
    | memberchk({x}, [{y}, 1]) | once(next({x}, _)) | phrase(twice(_), [{x}, {y}])
    | maplist(next, [{x}], [{y}])
    | nth0({x}, [1, 1, 2], {y}) | forall(some({x}, {y}, {e}), {e} > 0) | linked([A, B, C], {x}, {y})
    | \+ ({test}, {test}) | ( {test} ; {test} ) | ( {test} -> {test} ; {test} ) | ( {test}, ! ; {test} )
    | ! | true | true | true | true"""
_STEPS = r"""{z} = {x} | {z} is {x} + {y} | {z} is abs({x} - {y}) | {z} is ({x} * {y} + A) mod 3
    | bigger({x}, {y}, {z}) | next({x}, {z}) | total([{x}, {y}], {z}) | some({x}, {y}, {z}) | down({x}, {z})
    | ( {test} -> {step} ; {step} ) | ( {step} ; {step}, {test} ) | ( {step} -> true ; {z} = 0 )
    | ( {step} *-> {test} ; {z} = {y} ) | once(( {step}, {z} > 0 )) | ( {step}, {test}, ! ; {step} )
    | foldl(bigger, [{x}, {y}], 0, {z}) | member({z}, [{x}, {y}]) | call(bigger({x}), {y}, {z})
    | findall({e}, some({x}, {y}, {e}), {e}s), length({e}s, {z})
    | findall({z}, ({step}), {e}s), last({e}s, {z})
    | aggregate_all(count, ({test}), {z}) | aggregate_all(sum({e}), some({x}, {y}, {e}), {z})
    | msort([{x}, {y}, 1], [_, {z}, _]) | sort([{x}, {y}, C], {e}s), length({e}s, {z})
    | between({x}, {y}, {z})
    | exclude(==({x}), [A, B, C], [{z}|_]) | {z} #= {x} + {e}, next({y}, {e}) | dif({z}, {x}), ({step})
    | catch({z} is {x} // {y}, _, {z} = 2) | ( {y} > 0 -> {z} is {x} mod {y} ; {step} )"""


def random_clauses(seed, head):
    """`head` reads the labels A, B and C, and gives R."""
    chance, fresh = random.Random(seed), iter(range(10_000))

    def goal(templates, names, new=None, depth=0):
        options = [each.strip() for each in templates.replace("\n", "").split(" | ")]
        text = chance.choice(
            [each for each in options if depth < 2 or not ("{test}" in each or "{step}" in each)]
        )
        while "{test}" in text or "{step}" in text:
            text = text.replace("{test}", goal(_TESTS, names, None, depth + 1), 1)
            text = text.replace("{step}", goal(_STEPS, names, new, depth + 1), 1) if new else text
        x, y = chance.sample(names, 2)
        return text.format(x=x, y=y, z=new, e=f"E{next(fresh)}")

    def clause():
        body = [goal(_TESTS, "ABC"), goal(_STEPS, "ABC", "D"), goal(_TESTS, "ABCD"), goal(_STEPS, "BCD", "R")]
        return f"{head} :- {', '.join(body)}.\n"

    return "".join(clause() for _ in range(chance.randint(1, 4)))


# Ways to call random clauses q: for their solutions, their order, their negation, and on their own results.
_LOOP = """
{p}l([], S, _, S).
{p}l([A, B|T], C, L, R) :-
    {q}([A, B, C|L], X), Y is X mod 3, ( Y > 1 -> !, {p}l(T, Y, L, R) ; {p}l([B|T], Y, L, R) ).
{p}l([A|T], S, L, R) :- A >= S, Y is A - S, {p}l(T, Y, L, R)."""
_CALLERS = [
    "{p}([A, B, C, D|L], R) :- {p}l([A, B, C, D], 1, L, R)." + _LOOP,
    "{p}([A, B, C, D|L], R) :- once({p}l([A, B, C], D, L, R))." + _LOOP,
    "{p}(L, R) :- {q}(L, R).",
    "{p}(L, R) :- findall(X, {q}(L, X), All), length(All, N), ( All = [A, B|_] -> R = [N, A, B] ; R = All ).",
    r"{p}([A|L], R) :- once({q}([A|L], X)), ( \+ {q}(L, X) -> R = X ; {q}(L, Y), Y < X, R = [Y] ).",
    "{p}([A, B, C, D|L], R) :- {q}([A, B, C|L], X), Y is X mod 3, {q}([D, Y, A|L], Z), R is Y + Z.",
]
_ITEMS = (
    r"[0] | [1] | [2] | [_] | [] | ! | \+ [1] | {0} | {0} | {1} | ( [1] -> {0} ; {1} ) | ( {0} ; [0], {1} )"
)


def random_program(seed, name):
    """It defines name(Labels, Result), and reads four labels."""
    if seed % 7 < len(_CALLERS):
        clauses = random_clauses(seed, f"{name}q([A, B, C|_], R)")
        return clauses + _CALLERS[seed % 7].format(p=name, q=f"{name}q") + "\n"
    chance, rules = random.Random(seed), [f"{name}{letter}" for letter in "abc"]
    lines = [f"{name}([A, B, C, D|_], yes) :- phrase({name}a, [A, B, C, D, B, A])."]
    for rule in rules:
        for first in chance.choices(["[0]", "[1]", "[2]", "[_]", None], k=4):
            rest = [
                each.format(*chance.sample(rules, 2)) for each in chance.choices(_ITEMS.split(" | "), k=2)
            ]
            lines.append(f"{rule} --> {', '.join([first, *rest]) if first else '[]'}.")
    return "\n".join([*lines, ""])
