"""The self-test notices a fault in any one kernel."""

import pytest
from kernels.running import in_child, kernel_names

pytestmark = pytest.mark.standin


@pytest.mark.parametrize(
    "piece",
    [pytest.param(0, id="aligned"), pytest.param(1, id="misaligned", marks=pytest.mark.full)],
)
def test_a_wrong_kernel_is_never_used(piece):
    names = kernel_names()
    assert "finish_batch" in names
    # Without a plan, the kernels that follow would run on whatever the workspace holds.
    for index, name in enumerate(names):
        if name == "plan_batch" or name.startswith(("chacha", "blake3")):  # see test_first_use.py
            continue
        variables = {"STANDIN_WRONG_KERNEL": index, "STANDIN_WRONG_PIECE": piece}
        result = in_child("AES-256-GCM", variables=variables, constant_time="off")
        if name.endswith("clmad"):
            assert result == {"kernels": ["aes_tables_gcm"]}, name
        else:
            case = {
                "copy_many": "copies",
                "expand_keys": "the key schedule",
                "finish_batch": "a batch",
                "guard_replay": "a replay",
            }
            assert (
                f"known-answer test, for {case.get(name, f'gpucrypt_{name} ')}" in result["error"]
            )
