import itertools

import pytest
from rdflib import Graph

from abl_logic import InputError, KnowledgeError, load_kb
from abl_logic.concepts import Explainer, concept_graph

PREFIXES = """
@prefix : <urn:pets#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""
PETS = """
:Pet a owl:Class ; rdfs:label "pet" ; owl:disjointUnionOf (:Cat :Dog) ; rdfs:subClassOf owl:Thing .
:GuardDog owl:equivalentClass [ owl:intersectionOf (
    :Dog [ a owl:Restriction ; owl:onProperty :guards ; owl:someValuesFrom :House ] ) ] .
[ a owl:Restriction ; owl:onProperty :guards ; owl:someValuesFrom :House ]
    rdfs:subClassOf [ owl:complementOf :Cat ] .
[ a owl:AllDisjointClasses ; owl:members (:Cat :Dog :Result) ] .
:guards a owl:ObjectProperty, owl:TransitiveProperty ; rdfs:domain :Dog .
:rex a owl:NamedIndividual, :Dog ; :guards :home .
<urn:pets> a owl:Ontology ; owl:imports <urn:other> .
"""


def allowed(cat, dog, guard_dog, guards, pet, result):
    return (
        pet == (cat or dog)
        and cat + dog + result <= 1
        and guard_dog == (dog and guards)
        and not (guards and cat)
    )


@pytest.fixture
def pets(tmp_path):
    path = tmp_path / "pets.ttl"
    path.write_text(PREFIXES + PETS)
    return path


@pytest.mark.parametrize("suffix", [".ttl", ".owl"])
def test_the_boolean_structure_matches_a_truth_table(pets, suffix):
    if suffix == ".owl":
        Graph().parse(pets).serialize(pets.with_suffix(suffix), format="xml")
    kb = load_kb(pets.with_suffix(suffix))
    assert kb.attributes == ("cat", "dog", "guard_dog", "guards_some_house", "pet", "result_")
    for row in itertools.product([0, 1], repeat=6):
        assert kb.consistent([list(row)], None) == allowed(*row)


def test_every_axiom_left_out_is_listed(pets, caplog):
    assert load_kb(pets).left_out == [
        "guards domain Dog",
        "guards type TransitiveProperty",
        "imports urn:other",
        "rex guards home",
        "rex type Dog",
    ]
    assert "left out 5" in caplog.text


def test_columns_choose_the_attributes_and_a_target_becomes_the_result(pets):
    kb = load_kb(pets, columns={"attributes": ["guards some House", "dog"]}, constants={"target": "GuardDog"})
    assert kb.attributes == ("guards_some_house", "dog")
    assert [kb.deduce([row]) for row in ([0, 0], [0, 1], [1, 0], [1, 1])] == [0, 0, 0, 1]
    assert kb.atom_probs([[0.5, 0.2]], ["Dog", "GuardDog"])[0].tolist() == pytest.approx([0.2, 0.1])
    assert kb.infer([[0.5, 0.2]], None).log_probs_of([0, 1]).exp()[0].tolist() == pytest.approx([0.9, 0.1])
    with pytest.raises(InputError, match=r"no class 'Doge'.*Dog"):
        load_kb(pets, columns={"attributes": ["Doge"]})
    with pytest.raises(InputError, match="only constant is target"):
        load_kb(pets, constants={"goal": "Dog"})


def test_justifications_quote_the_axioms(pets):
    explanation = Explainer(load_kb(pets)).explain(
        {"dog": 0.9, "guards_some_house": 0.8}, concept="guard_dog"
    )
    (only,) = explanation.justifications
    assert only.axioms == ["GuardDog EquivalentTo (Dog and (guards some House))"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.owl", "Prefix(:=<urn:a#>)\nOntology()", "a.owl:1:.*read as RDF/XML"),
        ("a.ttl", PREFIXES + ":A :B", "read as Turtle"),
        ("a.ttl", PREFIXES, "found no classes"),
        ("a.ttl", PREFIXES + ":A rdfs:subClassOf _:x . _:x owl:complementOf _:x .", "contains itself"),
    ],
    ids=range(4),
)
def test_unreadable_ontologies_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(KnowledgeError, match=message):
        load_kb(tmp_path / name)


def test_any_class_name_becomes_a_distinct_attribute(tmp_path):
    path = tmp_path / "names.ttl"
    path.write_text(
        PREFIXES + ":Café rdfs:subClassOf :猫, :犬, :3D, :True, :Not, :big_cat, :BigCat, <urn:other#Not> .",
        encoding="utf-8",
    )
    kb = load_kb(path)
    assert sorted(kb.classes.values()) == sorted(
        ["Café", "猫", "犬", "True", "3D", "<urn:pets#Not>", "<urn:other#Not>", "big_cat", "BigCat"]
    )
    assert kb.count(None) == 2**8 + 1


@pytest.mark.parametrize(
    ("restriction", "first", "second"),
    [
        ("owl:onProperty {}; owl:someValuesFrom :C", ":has", "<urn:other#has>"),
        ("owl:onProperty [owl:inverseOf {}]; owl:someValuesFrom :C", ":has", "<urn:other#has>"),
        ("owl:onProperty {}; owl:hasValue :c", ":label", "rdfs:label"),
        ("owl:onProperty :has; owl:someValuesFrom {}", ":Thing", "owl:Thing"),
        ("owl:onProperty :has; owl:someValuesFrom [owl:datatypeComplementOf {}]", ":n", "<urn:other#n>"),
        ("owl:onProperties ({} :b); owl:someValuesFrom :C", ":has", "<urn:other#has>"),
        ("owl:onProperty :has; owl:hasValue {}", "[]", "[]"),
        ("owl:onProperty :has; owl:hasValue {}", '"a"', '"a"^^:code'),
    ],
)
def test_different_restrictions_stay_apart(tmp_path, restriction, first, second):
    first, second = (f"[{restriction.format(each)}]" for each in (first, second))
    (path := tmp_path / "two.ttl").write_text(
        f"{PREFIXES} :A owl:equivalentClass {first} . :B owl:equivalentClass {second} ."
    )
    assert load_kb(path, columns=["A", "B"]).count(None) == 4


def test_a_target_that_is_left_open_is_not_certain(pets):
    explainer = Explainer(load_kb(pets, columns=["Dog"], constants={"target": "Pet"}))
    member, other = (explainer.explain({"dog": 0.2}, result) for result in (1, 0))
    assert (member.probability, member.undecided) == pytest.approx((0.2, 0.8))
    assert (other.probability, other.undecided) == pytest.approx((0, 0.8))
    assert str(member).startswith("P(result 1) = 0.200, and with 0.800 the axioms leave it open")


def test_the_scdb_ontology(outside):
    kb = load_kb(outside / "data/ontologies/SCDB.owl")
    assert (len(kb.axioms), len(kb.left_out)) == (23, 4)
    assert concept_graph(kb, "c1")["has_some_hexagon"] == ("hex_star",)
    found = Explainer(kb).explain({"has_some_hexagon": 0.9, "has_some_star": 0.8}, concept="c1")
    assert found.justifications[0].axioms == [
        "((has some Hexagon) and (has some Star)) SubClassOf HexStar",
        "C1 EquivalentTo (EllStar or HexStar or TEStarmarker)",
    ]


def test_the_xtrains_ontology(outside):
    kb = load_kb(outside / "data/ontologies/XTRAINS.owl")
    assert (len(kb.axioms), len(kb.left_out)) == (61, 45)
    seen = {"has_some_passenger_car": 0.9, "has_some_reinforced_car": 0.8, "war_train": 0.6, "type_b": 0.1}
    found = Explainer(kb).explain(seen, concept="type_a").justifications
    assert [each.probability for each in found] == pytest.approx([0.72, 0.6])
