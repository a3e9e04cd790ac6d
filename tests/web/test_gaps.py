"""A request cannot make many more instances than it names."""

import json

import pytest

import expert
from expert.web import replies

MYCIN = expert.load("mycin")


def send(route, body):
    reply = route(MYCIN, json.dumps(body).encode(), replies.RequestOptions())
    return (b"".join(reply) if route is replies.batch else reply[1]).decode()


@pytest.mark.parametrize(
    "case",
    [
        {"culture[99999].site": "blood"},
        {"culture[102]": True},
        {"culture[99999].organism": []},
        {"culture": [{}, {"organism[99999].gram": "neg"}]},
        {f"culture[{n}].organism[50].gram": "neg" for n in (1, 2, 3)},
    ],
)
def test_keys_that_skip_many_instances_are_refused(case):
    assert "skip more than 100" in send(replies.run, case)
    assert "skip more than 100" in send(replies.batch, [case])
    assert "skip more than 100" in send(replies.interview, {"case": json.dumps(case)})


def test_a_reply_in_an_interview_cannot_skip_them_either():
    assert "skip more than 100" in send(replies.interview, {"reply": {"key": "culture[99999].site"}})


def test_some_may_be_skipped_and_many_named_in_any_order():
    for case in ({"culture[101].site": "blood"}, {f"culture[{n}].site": "blood" for n in range(300, 0, -1)}):
        assert "conclusions" in json.loads(send(replies.run, case))
    assert MYCIN.run({"culture[300].site": "blood"}).next
