from autopu_optuna.cli import main

main()
