import ast

from benchmarks.chaos.safeguards import ROOT, SAFEGUARDS, copy_without


def test_each_safeguard_can_still_be_taken_out_of_the_code(tmp_path):
    copy = copy_without(SAFEGUARDS, tmp_path)

    for removal in SAFEGUARDS.values():
        without, whole = (ast.dump(ast.parse((root / removal.file).read_text())) for root in (copy, ROOT))
        assert without != whole
