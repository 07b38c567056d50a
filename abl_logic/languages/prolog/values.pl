% What a term means to Python, and the JSON that carries it there.
:- module(abl_values, [emit/1, number_of/2, text_of/2, items_of/2]).

%!  number_of(+Term, -Number) is semidet.
%   Python takes true for 1 and false for 0.
number_of(Term, Term) :- number(Term), !.
number_of(true, 1).
number_of(false, 0).
number_of(frac(N, D), Number) :- integer(N), integer(D), D =\= 0, Number is N rdiv D.

%!  items_of(+Term, -Items) is semidet.
%   A list, or a tuple such as (a, b, c).
items_of(List, List) :- is_list(List), !.
items_of((First, Rest), [First|Items]) :- ( Rest = (_, _) -> items_of(Rest, Items) ; Items = [Rest] ).

%!  text_of(+Term, -Text:string) is semidet.
%   Whatever is no number, list or tuple.
text_of(Term, Text) :-
    \+ number_of(Term, _), \+ items_of(Term, _),
    (   atomic(Term) -> atom_string(Term, Text) ; format(string(Text), "~q", [Term]) ).

%!  emit(+Term) is det.
%   Write a term as JSON, in ASCII.
%   '$raw'(Text) is text that needs no escaping, and '$json'(Lists) has small integers only.
emit(Term) :- ( var(Term) ; Term == '$none' ), !, write(null).
emit(Term) :- integer(Term), !,
    (   abs(Term) < 1 << 64 -> write(Term) ; format('{"integer":"~16r"}', [Term]) ).
emit(Term) :- float(Term), !,
    (   abs(Term) < inf -> write(Term)
    ;   Term > 0 -> write('Infinity')
    ;   Term < 0 -> write('-Infinity')
    ;   write('NaN')
    ).
emit(Term) :- ( Term == true ; Term == false ), !, write(Term).
emit('$json'(Lists)) :- !, write(Lists).
emit('$raw'(Text)) :- !, format('"~w"', [Text]).
emit(Term) :- ground(Term), number_of(Term, Number), !, rational(Number, N, D), tagged(fraction, [N, D]).
emit(Term) :- is_list(Term), !, write('['), emit_items(Term), write(']').
emit(Term) :- ground(Term), items_of(Term, Items), !, tagged(tuple, Items).
emit(Term) :-
    ( text_of(Term, Text) -> true ; term_string(Term, Text) ), string_codes(Text, Codes), tagged(text, Codes).

emit_items([]).
emit_items([Item|Items]) :- emit(Item), ( Items == [] -> true ; write(',') ), emit_items(Items).

tagged(Tag, Content) :- format('{"~w":', [Tag]), emit(Content), write('}').
