"""What an outside decoder is given, and what it cannot do with it."""

import numpy as np
import pytest

import ctpr
import ctpr.kit
from ctpr import testing

VALUE, RIVAL = ["a", "b"], ["b", "a"]


@pytest.fixture
def small():
    return ctpr.Codec.fit([VALUE, RIVAL], "sequence", 16, 64)


def decoder(act):
    class Outside:
        name = "outside"

        def decode(self, searches):
            for search in searches:
                act(search)

    return Outside()


def walk(search):
    chosen, waiting, fillers = {}, [search.root], search.fillers(search.symbols)
    while waiting and len(chosen) < 200:
        position = waiting.pop()
        chosen[position] = int(search.symbols[np.argmax(fillers @ search.unbind([position])[0])])
        waiting += search.opened(position, chosen[position])
    return chosen


def reversed_choice(search):
    mark = 1
    (root, first), (after, second) = walk(search).items()
    return {root: second | mark, after: first & ~mark}


def test_the_view_is_enough_to_decode(small):
    def act(search):
        chosen = walk(search)
        assert search.marks(list(chosen.values())).tolist() == [1, 0]
        assert np.all(np.diff(search.log_prior(search.symbols)) <= 0)
        np.testing.assert_allclose(search.encode(chosen), search.tensor, atol=1e-6)
        assert search.best is None and not search.settled
        assert search.propose(chosen).verified and search.settled

    assert small.decode(small.encode(VALUE), decoder(act)).value == VALUE


def overwrite(search, forged):
    search.tensor[:] = forged


def unlock(search, forged):
    search.tensor.flags.writeable = True
    overwrite(search, forged)


def rebind(search, forged):
    search.tensor = forged


@pytest.mark.parametrize("forge", [overwrite, unlock, rebind])
def test_the_tensor_cannot_be_changed(small, forge):
    def act(search):
        wrong = reversed_choice(search)
        with pytest.raises((ValueError, AttributeError)):
            forge(search, search.encode(wrong))
        search.propose(wrong)

    tensor = small.encode(VALUE)
    result = small.decode(tensor, decoder(act))
    assert (result.value, result.verified) == (RIVAL, False)
    assert np.array_equal(tensor, small.encode(VALUE))
    assert tensor.flags.writeable


def test_a_verified_guess_cannot_be_changed(small):
    def act(search):
        wrong = list(reversed_choice(search).values())
        search.propose(walk(search)).bindings.symbols[:] = wrong
        search.best.bindings.symbols[:] = wrong

    assert small.decode(small.encode(VALUE), decoder(act)).value == VALUE


def test_one_budget_serves_the_whole_search(small):
    def act(search):
        search.propose(walk(search))
        before = search.budget().left
        search.budget(0.5).spend(before / 4)
        assert search.budget().left <= before * 3 / 4
        turns = 0
        while search.budget():
            turns += 1
            assert turns < 10**4

    assert small.decode(small.encode(VALUE), decoder(act), effort=0.01).verified


@pytest.mark.slow
def test_the_check_catches_a_decoder_that_writes():
    def act(search):
        chosen = walk(search)
        search.tensor[:] -= search.encode(chosen)
        search.propose(chosen)

    with pytest.raises(testing.LawError, match="read-only"):
        testing.check_decoder(decoder(act), "sequence")


def test_a_proposal_needs_a_root(small):
    with pytest.raises(ctpr.CtprError, match="root"):
        small.decode(small.encode(VALUE), decoder(lambda search: search.propose({})))


def test_an_outside_decoder_may_give_its_confidence(small):
    def act(search):
        assert type(search) is ctpr.Search is ctpr.kit.Search
        search.propose(dict(reversed(walk(search).items())), confidence=[0.25, 0.5])

    tensor = 0.6 * small.encode(VALUE) + 0.4 * small.encode(RIVAL)
    assert small.decode(tensor, decoder(act)).confidence == (0.5, 0.25)


@pytest.mark.parametrize(("share", "winner"), [(0.9, VALUE), (0.52, RIVAL)])
def test_a_judgement_beats_only_a_doubtful_fit(share, winner):
    small = ctpr.Codec.fit([VALUE, RIVAL], "sequence")

    def act(search):
        for value, confidence in (RIVAL, [0.5, 0.5]), (VALUE, None):
            bindings = search.codebook.number(list(small.structure.flatten(value)))
            search.propose(dict(zip(*bindings, strict=True)), confidence)

    tensor = share * small.encode(VALUE) + (1 - share) * small.encode(RIVAL)
    assert small.decode(tensor, decoder(act)).value == winner
