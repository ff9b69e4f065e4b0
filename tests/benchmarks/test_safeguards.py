import pytest

from benchmarks.chaos.safeguards import SAFEGUARDS


@pytest.mark.parametrize("name", SAFEGUARDS)
def test_each_safeguard_still_names_a_function_that_can_be_replaced(name):
    removal = SAFEGUARDS[name]
    whole = getattr(removal.getter(), removal.attribute)

    with removal as replacement:
        assert callable(whole) and replacement is not whole
