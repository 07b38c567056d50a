% ProbLog's library(string), which gives atoms.
:- module(string, [concat/2, join/3, str2lst/2, lst2str/2, str2int/2]).

join(Separator, Parts, Whole) :- '$joined'(Separator, Parts, Whole).
concat(Parts, Whole) :- join('', Parts, Whole).
lst2str(Characters, Whole) :- join('', Characters, Whole).
str2lst(Whole, Characters) :- '$characters'(Whole, Characters).
str2int(Digits, Number) :- atom_number(Digits, Number), integer(Number).
