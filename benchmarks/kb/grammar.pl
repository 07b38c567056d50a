% Whether a row of symbols is a well-formed expression, with brackets to any depth.
symbols(60).

concept(symbol, S) :- member(S, [x, y, +, -, *, '(', ')']).
inputs(N) :- symbols(N).

logic_forward(Symbols, Verdict) :- ( phrase(expression, Symbols) -> Verdict = true ; Verdict = false ).

expression --> term, ( ( [+] ; [-] ), expression ; [] ).
term --> factor, ( [*], term ; [] ).
factor --> [x] ; [y] ; [-], factor ; ['('], expression, [')'].
