from piecefit.cli import main

main()
