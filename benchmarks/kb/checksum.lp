% Every digit, shifted by the checksum of them all.
#const digits = 8.
concept(digit, 0..9).
inputs(digits).

partial(-1, 0).
partial(I, (S + D) \ 10) :- partial(I - 1, S), digit(I, D).
checksum(C) :- partial(digits - 1, C).

result(I, (D + C) \ 10) :- digit(I, D), checksum(C).
