from pytest_tensorspec.cli import main

main()
