"""`python -m abl_logic.train` and `torchrun -m abl_logic.train` are `abl-logic train`."""

from abl_logic.cli.train import command

if __name__ == "__main__":
    command(help_option_names=["-h", "--help"], max_content_width=110)
