from . import main

main(prog_name="abl-logic")
