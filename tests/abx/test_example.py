from examples import speech_abx


def test_on_generated_speech(capsys):
    errors = speech_abx.main(["--takes", "2"])
    assert "generated" in capsys.readouterr().out
    assert errors["normalised, DTW"] < errors["MFCC, DTW"] < 0.4


def test_on_real_speech(outside):
    errors = speech_abx.main(["--takes", "3", "--data", str(outside / "data" / "fsdd")])
    assert errors["normalised, DTW"] < errors["MFCC, DTW"] < 0.3
