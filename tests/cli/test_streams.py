import os


def test_closed_streams_put_no_messages_into_the_outputs(desk):
    desk.labelled("a.h5")
    desk.train("plain")
    (desk / "run").mkdir()
    desk.run("train", "c.toml", "-o", "run", status=1, preexec_fn=lambda: os.closerange(0, 3))
    assert (desk / "run/metrics.csv").read_text() == (desk / "plain/metrics.csv").read_text()


def test_a_result_that_cannot_be_printed_is_a_failure(desk):
    desk.labelled("a.h5")
    with open("/dev/full", "w") as full:
        for words in (("inspect", "a.h5"), ("init", "a.h5", "-o", "c.toml")):
            assert "standard output" in desk.run(*words, "--json", status=1, stdout=full).stderr
