import subprocess
import sys

WHILE_ENCODING = """
import sys, tempfile, threading
import cli.main

def keep_busy(encoder, folder):
    while True:
        encoder.encode(["Hello"])

def command():
    from turnout.llm.encoder import load_encoder

    folder = tempfile.TemporaryDirectory(dir=".")
    threading.Thread(target=keep_busy, args=[load_encoder(), folder], daemon=True).start()
    print("Done")
    sys.exit(3)

cli.main.application = lambda arguments: command
cli.main.main()
"""


def test_a_command_that_ends_while_the_encoder_works_keeps_its_status_and_cleans_up(tmp_path):
    ended = subprocess.run([sys.executable, "-c", WHILE_ENCODING], capture_output=True, cwd=tmp_path)

    assert (ended.returncode, ended.stdout, list(tmp_path.iterdir())) == (3, b"Done\n", [])
