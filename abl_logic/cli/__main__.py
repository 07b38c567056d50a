from abl_logic.cli import main

main(prog_name="abl-logic")
