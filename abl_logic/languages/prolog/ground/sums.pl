% Adding integer symbols without trying each pair of their values. A long sum then reaches the engines as one.
:- module(abl_sums, [sum_of/3]).
:- use_module(guards).
:- use_module(native).
:- use_module(symbols).
:- set_prolog_flag(optimise, true).

%!  sum_of(+Expression, +Known, -Symbol) is semidet.
sum_of(Expression, Known, Symbol) :-
    ( Expression = A + B -> Sign = 1 ; Expression = A - B, Sign = -1 ),
    is_symbol(A), is_symbol(B), arg(1, A, BaseA), arg(1, B, BaseB), BaseA \== BaseB,
    operand(A, 1, Known, Left, LeastA, BitsA), operand(B, Sign, Known, Right, LeastB, BitsB),
    is_short(msb(BitsA) + msb(BitsB)), Least is LeastA + LeastB,
    ( popcount(BitsA) >= popcount(BitsB) -> shifted(BitsB, BitsA, 0, Bits) ; shifted(BitsA, BitsB, 0, Bits) ),
    spend(10), new_sum(sum(Left, Right, Least, Bits), Symbol).

is_short(Span) :- Span < 20 000.

% Its values are Least and what the bits add to it. It is [Base] if it is a whole sum, and else [Base, Rows].
operand(Symbol, 1, Known, [Base], Least, Bits) :-
    is_sum(Symbol, Least, Bits), arg(1, Symbol, Base), \+ memberchk(Base-_, Known), !.
operand(Symbol, Sign, Known, [Base, Signed], Least, Bits) :-
    axes([Symbol], Known, [Base-Rows]), maplist(signed(Sign), Rows, Signed, Values),
    min_list(Values, Least), max_list(Values, Most), is_short(Most - Least),
    foldl(with_bit(Least), Values, 0, Bits).

signed(Sign, Mask-[Value], [Mask, Signed], Signed) :- integer(Value), Signed is Sign * Value.

with_bit(Least, Value, Before, After) :- After is Before \/ 1 << (Value - Least).

shifted(0, _, Bits, Bits) :- !.
shifted(Shifts, Each, Before, Bits) :-
    After is Before \/ Each << lsb(Shifts), Rest is Shifts /\ (Shifts - 1), shifted(Rest, Each, After, Bits).
