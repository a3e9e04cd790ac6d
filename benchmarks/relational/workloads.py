"""Each workload's rules in each contestant's language. A peer's are in the quickest order found for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from benchmarks.relational import facts


@dataclass(frozen=True)
class Workload:
    title: str
    facts: Callable[[], facts.Facts]
    given: dict[str, str]
    """The arguments of each predicate, separated by spaces."""
    derived: dict[str, str]
    programs: dict[str, str]
    """The rules, by contestant. Declarations are made from `given` and `derived`."""
    worst_order: str | None = None
    """Our rules with the conditions in the order that is worst from left to right."""
    argument_type: str = "number"
    uncertain: bool = False
    """Whether each row ends in a certainty, which is one more argument to a peer."""


RECURSIONS = {
    shape: f"if edge(?x, ?y) then path(?x, ?y)\nif {premise} then path(?x, ?z)"
    for shape, premise in {
        "left": "path(?x, ?y) and edge(?y, ?z)",
        "right": "edge(?x, ?y) and path(?y, ?z)",
        "double": "path(?x, ?y) and path(?y, ?z)",
    }.items()
}

_CLOSURE = Workload(
    "Closure of a random graph, 1,000 nodes and 2,000 edges",
    partial(facts.random_graph, 1000),
    {"edge": "a b"},
    {"path": "a b"},
    {
        "expert": RECURSIONS["left"],
        "clingo": "path(X,Y) :- edge(X,Y). path(X,Z) :- path(X,Y), edge(Y,Z).",
        "CLIPS": """
            (defrule base (edge (a ?x) (b ?y)) => (assert (path (a ?x) (b ?y))))
            (defrule step (edge (a ?y) (b ?z)) (path (a ?x) (b ?y)) => (assert (path (a ?x) (b ?z))))
        """,
        "Prolog": """
            :- table path/2.
            path(X,Y) :- edge(X,Y).
            path(X,Z) :- path(X,Y), edge(Y,Z).
        """,
        "DuckDB": """
            WITH RECURSIVE path(a, b) AS (
                SELECT a, b FROM edge UNION SELECT path.a, edge.b FROM path JOIN edge ON path.b = edge.a
            )
        """,
    },
    worst_order="if edge(?x, ?y) then path(?x, ?y)\nif edge(?y, ?z) and path(?x, ?y) then path(?x, ?z)",
)
_CHAIN = replace(
    _CLOSURE,
    title="Closure of a chain of 1,000",
    facts=partial(facts.chain, 1000),
    programs=_CLOSURE.programs
    | {"Prolog": ":- table path/2. path(X,Y) :- edge(X,Y). path(X,Z) :- edge(X,Y), path(Y,Z)."},
    worst_order=None,
)

_SAME_GENERATION = Workload(
    "Same generation in a tree of 3,000",
    facts.family,
    {"parent": "a b"},
    {"same": "a b"},
    {
        "expert": """
            if parent(?p, ?x) and parent(?p, ?y) and ?x != ?y then same(?x, ?y)
            if same(?p, ?q) and parent(?p, ?x) and parent(?q, ?y) then same(?x, ?y)
        """,
        "clingo": """
            same(X,Y) :- parent(P,X), parent(P,Y), X != Y.
            same(X,Y) :- same(P,Q), parent(P,X), parent(Q,Y).
        """,
        "CLIPS": """
            (defrule base (parent (a ?p) (b ?x)) (parent (a ?p) (b ?y&~?x)) => (assert (same (a ?x) (b ?y))))
            (defrule step (parent (a ?p) (b ?x)) (same (a ?p) (b ?q)) (parent (a ?q) (b ?y))
               => (assert (same (a ?x) (b ?y))))
        """,
        "Prolog": r"""
            :- table same/2.
            same(X,Y) :- parent(P,X), parent(P,Y), X \== Y.
            same(X,Y) :- same(P,Q), parent(P,X), parent(Q,Y).
        """,
    },
    worst_order="""
        if ?x != ?y and parent(?p, ?x) and parent(?p, ?y) then same(?x, ?y)
        if parent(?p, ?x) and parent(?q, ?y) and same(?p, ?q) then same(?x, ?y)
    """,
)

_POINTS_TO = Workload(
    "Andersen's points-to, 60,000 statements",
    facts.pointer_statements,
    dict.fromkeys(["address", "copy", "load", "store"], "a b"),
    {"points": "a b"},
    {
        "expert": """
            if address(?p, ?o) then points(?p, ?o)
            if copy(?p, ?q) and points(?q, ?o) then points(?p, ?o)
            if load(?p, ?q) and points(?q, ?r) and points(?r, ?o) then points(?p, ?o)
            if store(?p, ?q) and points(?p, ?r) and points(?q, ?o) then points(?r, ?o)
        """,
        "clingo": """
            points(P,O) :- address(P,O).
            points(P,O) :- copy(P,Q), points(Q,O).
            points(P,O) :- load(P,Q), points(Q,R), points(R,O).
            points(R,O) :- store(P,Q), points(P,R), points(Q,O).
        """,
        "CLIPS": """
            (defrule address (address (a ?p) (b ?o)) => (assert (points (a ?p) (b ?o))))
            (defrule copy (copy (a ?p) (b ?q)) (points (a ?q) (b ?o)) => (assert (points (a ?p) (b ?o))))
            (defrule load (load (a ?p) (b ?q)) (points (a ?q) (b ?r)) (points (a ?r) (b ?o))
               => (assert (points (a ?p) (b ?o))))
            (defrule store (store (a ?p) (b ?q)) (points (a ?p) (b ?r)) (points (a ?q) (b ?o))
               => (assert (points (a ?r) (b ?o))))
        """,
        # The four plain rules make a table for each variable, and take over fifty times as long.
        "Prolog": """
            :- table points/2.
            :- dynamic seen/2.
            points(P,O) :- address(P,O).
            points(P,O) :- points(A,B), assertz(seen(A,B)), follows(A,B,P,O).
            follows(Q,O,P,O) :- copy(P,Q).
            follows(Q,R,P,O) :- load(P,Q), seen(R,O).
            follows(R,O,P,O) :- seen(Q,R), load(P,Q).
            follows(P,R,R,O) :- store(P,Q), seen(Q,O).
            follows(Q,O,R,O) :- store(P,Q), seen(P,R).
        """,
    },
    worst_order="""
        if address(?p, ?o) then points(?p, ?o)
        if points(?q, ?o) and copy(?p, ?q) then points(?p, ?o)
        if points(?r, ?o) and load(?p, ?q) and points(?q, ?r) then points(?p, ?o)
        if points(?p, ?r) and points(?q, ?o) and store(?p, ?q) then points(?r, ?o)
    """,
)

# Where a rule cannot reach one fact twice, Prolog needs no table, and counts without storing anything.
_TRIANGLES = Workload(
    "Triangles among 200,000 edges",
    facts.friendships,
    {"edge": "a b"},
    {"triangle": "a b c"},
    {
        "expert": "if edge(?x, ?y) and edge(?y, ?z) and edge(?x, ?z) then triangle(?x, ?y, ?z)",
        "clingo": "triangle(X,Y,Z) :- edge(X,Z), edge(Y,Z), edge(X,Y).",
        "CLIPS": """
            (defrule triangle (edge (a ?y) (b ?z)) (edge (a ?x) (b ?y)) (edge (a ?x) (b ?z))
               => (assert (triangle (a ?x) (b ?y) (c ?z))))
        """,
        "Prolog": "triangle(X,Y,Z) :- edge(X,Y), edge(Y,Z), edge(X,Z).",
    },
)

_NEGATION = Workload(
    "Negation over 1,000,000 facts",
    facts.customers,
    {"customer": "a", "bought": "a b", "blocked": "a"},
    {"idle": "a"},
    {
        "expert": "if customer(?c) and not bought(?c, _) and not blocked(?c) then idle(?c)",
        "clingo": "idle(C) :- customer(C), not bought(C,_), not blocked(C).",
        "CLIPS": """
            (defrule idle (customer (a ?c)) (not (bought (a ?c))) (not (blocked (a ?c)))
               => (assert (idle (a ?c))))
        """,
        "Prolog": r"idle(C) :- customer(C), \+ bought(C,_), \+ blocked(C).",
    },
    worst_order="if not blocked(?c) and not bought(?c, _) and customer(?c) then idle(?c)",
)

_AGGREGATES = Workload(
    "Count, sum and maximum over 1,000,000 facts",
    facts.sales,
    {"shop": "a", "sale": "id shop price"},
    {"summary": "shop sales takings dearest"},
    {
        "expert": """
            if shop(?s) and ?n = count(?i where sale(?i, ?s, _)) and ?t = sum(?p where sale(_, ?s, ?p))
               and ?m = max(?q where sale(_, ?s, ?q)) then summary(?s, ?n, ?t, ?m)
        """,
        "clingo": """
            summary(S,N,T,M) :- shop(S), N = #count{I: sale(I,S,P)}, T = #sum{P,I: sale(I,S,P)},
               M = #max{P: sale(I,S,P)}.
        """,
        # CLIPS has no aggregates. An object for each shop is found by name, so one pass does all three.
        "CLIPS": """
            (defclass tally (is-a USER) (slot shop) (slot n (default 0)) (slot t (default 0))
               (slot m (default 0)))
            (defmessage-handler tally add (?price)
               (bind ?self:n (+ ?self:n 1))
               (bind ?self:t (+ ?self:t ?price))
               (bind ?self:m (max ?self:m ?price)))
            (defrule summarise =>
               (do-for-all-facts ((?f shop)) TRUE (make-instance (sym-cat ?f:a) of tally (shop ?f:a)))
               (do-for-all-facts ((?f sale)) TRUE
                  (send (symbol-to-instance-name (sym-cat ?f:shop)) add ?f:price))
               (do-for-all-instances ((?i tally)) TRUE
                  (assert (summary (shop ?i:shop) (sales ?i:n) (takings ?i:t) (dearest ?i:m)))))
        """,
        "Prolog": """
            summary(S,N,T,M) :- shop(S), findall(P, sale(_,S,P), Ps),
               length(Ps,N), sum_list(Ps,T), max_list(Ps,M).
        """,
    },
)

_ACCESS = Workload(
    "Access through nested groups, with texts",
    facts.permissions,
    dict.fromkeys(["in_group", "inside", "grant", "banned"], "a b"),
    {"belongs": "a b", "may_read": "a b"},
    {
        "expert": """
            if in_group(?u, ?g) then belongs(?u, ?g)
            if belongs(?u, ?g) and inside(?g, ?h) then belongs(?u, ?h)
            if belongs(?u, ?g) and grant(?g, ?d) and not banned(?u, ?d) then may_read(?u, ?d)
        """,
        "clingo": """
            belongs(U,G) :- in_group(U,G).
            belongs(U,H) :- belongs(U,G), inside(G,H).
            may_read(U,D) :- belongs(U,G), grant(G,D), not banned(U,D).
        """,
        "CLIPS": """
            (defrule direct (in_group (a ?u) (b ?g)) => (assert (belongs (a ?u) (b ?g))))
            (defrule nested (inside (a ?g) (b ?h)) (belongs (a ?u) (b ?g))
               => (assert (belongs (a ?u) (b ?h))))
            (defrule read (grant (a ?g) (b ?d)) (belongs (a ?u) (b ?g)) (not (banned (a ?u) (b ?d)))
               => (assert (may_read (a ?u) (b ?d))))
        """,
        "Prolog": r"""
            :- table belongs/2, may_read/2.
            belongs(U,G) :- in_group(U,G).
            belongs(U,H) :- belongs(U,G), inside(G,H).
            may_read(U,D) :- belongs(U,G), grant(G,D), \+ banned(U,D).
        """,
    },
    worst_order="""
        if in_group(?u, ?g) then belongs(?u, ?g)
        if inside(?g, ?h) and belongs(?u, ?g) then belongs(?u, ?h)
        if not banned(?u, ?d) and grant(?g, ?d) and belongs(?u, ?g) then may_read(?u, ?d)
    """,
    argument_type="text",
)

# Of the peers, only Prolog can keep just the best value of a recursive fact.
_TRUST = Workload(
    "Strongest chains of trust, with certainties",
    facts.endorsements,
    {"vouches": "a b"},
    {"trusts": "a b"},
    {
        "expert": """
            if vouches(?x, ?y) then trusts(?x, ?y)
            if trusts(?x, ?y) and vouches(?y, ?z) then trusts(?x, ?z)
        """,
        "Prolog": """
            :- table trusts(_,_,max).
            trusts(X,Y,C) :- vouches(X,Y,C), C > 0.2.
            trusts(X,Z,C) :- trusts(X,Y,A), vouches(Y,Z,B), B > 0.2, C is min(A,B).
        """,
    },
    uncertain=True,
)

_FARES = Workload(
    "Fares within a budget, with arithmetic",
    facts.flights,
    {"flight": "a b price"},
    {"trip": "a b price"},
    {
        "expert": """
            if flight(?x, ?y, ?p) then trip(?x, ?y, ?p)
            if trip(?x, ?y, ?p) and flight(?y, ?z, ?q) and ?t = ?p + ?q and ?t <= 550 then trip(?x, ?z, ?t)
        """,
        "clingo": """
            trip(X,Y,P) :- flight(X,Y,P).
            trip(X,Z,P+Q) :- trip(X,Y,P), flight(Y,Z,Q), P+Q <= 550.
        """,
        "CLIPS": """
            (defrule direct (flight (a ?x) (b ?y) (price ?p)) => (assert (trip (a ?x) (b ?y) (price ?p))))
            (defrule onward (flight (a ?y) (b ?z) (price ?q))
               (trip (a ?x) (b ?y) (price ?p&:(<= (+ ?p ?q) 550)))
               => (assert (trip (a ?x) (b ?z) (price (+ ?p ?q)))))
        """,
        "Prolog": """
            :- table trip/3.
            trip(X,Y,P) :- flight(X,Y,P).
            trip(X,Z,T) :- trip(X,Y,P), flight(Y,Z,Q), T is P+Q, T =< 550.
        """,
    },
    worst_order="""
        if flight(?x, ?y, ?p) then trip(?x, ?y, ?p)
        if ?t <= 550 and ?t = ?p + ?q and flight(?y, ?z, ?q) and trip(?x, ?y, ?p) then trip(?x, ?z, ?t)
    """,
)

WORKLOADS = {
    "closure": _CLOSURE,
    "chain": _CHAIN,
    "closure_large": replace(
        _CLOSURE,
        title="Closure of a random graph, 3,200 nodes and 6,400 edges",
        facts=partial(facts.random_graph, 3200),
        worst_order=None,
    ),
    "chain_large": replace(_CHAIN, title="Closure of a chain of 3,163", facts=partial(facts.chain, 3163)),
    "same_generation": _SAME_GENERATION,
    "points_to": _POINTS_TO,
    "triangles": _TRIANGLES,
    "negation": _NEGATION,
    "aggregates": _AGGREGATES,
    "access": _ACCESS,
    "trust": _TRUST,
    "fares": _FARES,
}
