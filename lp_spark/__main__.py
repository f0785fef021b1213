from lp_spark.cli.main import main

main()
