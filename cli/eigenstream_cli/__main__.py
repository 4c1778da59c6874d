from eigenstream_cli.main import main

main(prog_name="eigenstream")
