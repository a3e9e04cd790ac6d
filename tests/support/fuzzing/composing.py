"""Makes up rules that mix all the features of the language, with no care for whether they make sense."""

import re

import expert

DECLARATIONS = """
context c  context d in c
attribute f: yes/no  attribute o: one of u, v  attribute m: any of u, v  attribute n: number
attribute dt: date  attribute t: text  attribute h: hierarchy of h1 (h2, h3), h4
attribute s: series of number
attribute cf1 of c: yes/no  attribute cn of c: number  attribute co of d: one of u, v
attribute gf: yes/no  attribute gn: number  attribute go: one of u, v  attribute gt: text
attribute gd: date  attribute gm: any of u, v  attribute gc of c: yes/no  attribute gk of d: number
predicate p(a)  predicate q(a, k: number)  predicate w(a) ask "w {a}?"  predicate r(a)
predicate z(k: number)  predicate y(e: o, g: yes/no, j: date)
fact p(u)  fact p(k1) cf 0.6  fact q(u, 2)  fact q(v, 0)  fact y(u, yes, 2026-01-01)
function fn(a: number): number
model b: bayes_net  x1 = 0.3  x2 = noisy_or(x1: 0.8)  given x2 = f
model bc of c: bayes_net  x1 = 0.3  x2 = noisy_or(x1: 0.8)  given x2 = cf1
model k: kalman  states = [l]  start = [0]  start_covariance = [[1]]  transition = [[1]]
    process_noise = [[1]]  observation = [[1]]  observation_noise = [[1]]  given observations = s
goal gf, gn, go, gt, gd, gm, gc, gk, r(?x), z(?x), h
"""

# Premises, numbers, texts, dates, two kinds of argument and conclusions: the plain forms, and the compound.
_FORMS = {
    "P": (
        """
            f | o is u | m is v | cf1 | gf | gc | co is u | h is h2 | p(<A>) | q(<A>, <K>) | w(<A>) | r(<A>)
            | z(<K>) | n is known | s is known | gn is unknown | yes | o is ?x | m is ?y | n is ?k | t is ?x
            | h is ?x | y(?e, ?g, ?j) | support(b.x1) | co is ?x | ?g
        """,
        """
            <P> and <P> | <P> and <P> | <P> and <P> | <P> and <P> | (<P> or <P>) | not <P> | unproven <P> |
            (<P> xor <P>) | (<P> implies <P>) | (<P> unless <P>) | <N> > <N> | <N> = <N> | <N> in <N>..<N> |
            <T> = <T> | <T> in (<T>, <T>) | <T> < <T> | <D> < <D> | exists c (<P>) | forall d (<P>) |
            exists d | exists ?y (p(?y) and <P>) | forall ?y (p(?y) implies <P>) | contains(<T>, <T>) |
            ?k = <N> | ?x = <T> | when(<P>, <P>, <P>) | support(k.l > <N>) | <N> is known | y(<T>, <P>, <D>)
        """,
    ),
    "N": (
        """
            n | cn | gn | 0 | 1 | 0.5 | -1 | 1e308 | ?k | P(b.x1) | P(bc.x1) | mean(k.l) | sd(k.l[+1]) |
            count(c)
        """,
        """
            (<N> + <N>) | <N> * <N> | (<N> / <N>) | (<N> ^ <N>) | score(<P>, <P>: 2) | certainty(<P>) |
            when(<P>, <N>, <N>) | sum(<N> for c where <P>) | max(<N> for d) | avg(<N> for c) |
            count(c where <P>) | count(?y where p(?y) and <P>) | sum(<N> where q(?y, ?k)) |
            min(?k where q(_, ?k) and <P>) | fn(<N>) | round(<N>, <N>) | length(<T>) | (<D> - <D>) |
            year(<D>) | P(k.l > <N>) | quantile(k.l, <N>) | mod(<N>, <N>) | min(<N>, <N>)
        """,
    ),
    "T": (
        """
            "u" | t | o | ?x | co | ?e | gt | best(b.x1)
        """,
        """
            (<T> + <T>) | text(<N>) | text(<D>) | left(<T>, <N>) | when(<P>, <T>, <T>) | upper(<T>)
        """,
    ),
    "D": (
        """
            dt | 2026-01-31 | ?j | 9999-12-31
        """,
        """
            (<D> + <N>) | add_months(<D>, <N>) | date(<N>, <N>, <N>) | when(<P>, <D>, <D>) | max(<D>, <D>) |
            max(?j where y(_, _, ?j)) | max(<D> for c)
        """,
    ),
    "A": (
        """
            ?x | ?x | u | ?y | _
        """,
        """
            <T>
        """,
    ),
    "K": (
        """
            ?k | ?k | 2 | _
        """,
        """
            <N>
        """,
    ),
    "C": (
        """
            gf | not gf | gc | go is u | gm is v | h is h2 | h is h1 | advise "{n} {gt} {o}" | advise "{?x}"
            | r(?x) | not r(?x) | z(?k) | go is ?x | gm is ?x
        """,
        """
            gn is <N> | gk is <N> | gt is <T> | gd is <D> | go is <T> | r(<T>) | z(<N>) | gf cf (<N>) |
            r(?x) cf (<N>) | gn is not <N> | gn is <N> cf 0.5 | y(<T>, yes, <D>)
        """,
    ),
}
_BINDINGS = ["", "", "p(?x) and ", "q(?x, ?k) and ", "q(?x, ?k) and y(?e, ?g, ?j) and "]
_STATEMENTS = ["if {0}<P> then <C>"] * 6 + ["if <P> then <C> else <C>", "stop when <P>"]
_STATEMENTS += ["attribute e{1}: number = <N>  goal e{1}"]


def _filled(form, random, depth):
    def part(match):
        forms = _FORMS[match[1]][depth > 0 and random.random() < 0.7].split("|")
        return _filled(random.choice(forms).strip(), random, depth - 1)

    return re.sub("<([A-Z])>", part, form)


def composed(random):
    forms = random.choices(_STATEMENTS, k=random.choice([1, 1, 2]))
    forms = [form.format(random.choice(_BINDINGS), place) for place, form in enumerate(forms)]
    return _filled("\n".join(forms), random, 2)


def loaded(rules):
    return expert.loads(
        DECLARATIONS + rules, functions={"fn": lambda x: 1 / x}, max_rounds=20, max_facts=2000
    )
