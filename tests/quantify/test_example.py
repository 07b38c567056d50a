import re

import pytest

from examples.prevalence import main

pytestmark = pytest.mark.usefixtures("few_bags")
SMALL = ["--bags", "20", "--epochs", "2"]


def test_it_runs_on_its_own_data(capsys):
    main(SMALL)
    output = capsys.readouterr().out
    errors = dict(re.findall(r"^  (\w+) +(0\.\d+)$", output, re.MULTILINE))
    assert "handwritten digits" in output and len(errors) == 8
    assert float(errors["QuaNet"]) < float(errors["CC"])


def test_it_reads_a_spreadsheets_file(tmp_path, capsys):
    path = tmp_path / "items.csv"
    rows = [f"{i % 2 + i / 100}, {['no', 'sí'][i % 2]}" for i in range(40)]
    path.write_text("\n".join(["size,label", *rows, ",", ""]), encoding="utf-8-sig", newline="\r\n")
    main([*SMALL, "--data", str(path), "--header"])
    assert re.search(r"\(40 items\).*  no: .*  sí: ", capsys.readouterr().out, re.DOTALL)
    with pytest.raises(SystemExit, match=r"items\.csv: line 1: .*'size'.*--header"):
        main(["--data", str(path)])
