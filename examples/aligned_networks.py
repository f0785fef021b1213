"""Write the two networks that conf/align.toml and conf/transfer.toml read, to out/aligned."""

import lp_spark as lp
from lp_spark.io import FolderOutput
from lp_spark.synthetic import aligned_networks

spark = lp.spark_session()
with FolderOutput(spark, "out/aligned", overwrite=False, kind="aligned networks") as folder:
    for name, table in aligned_networks(spark, users=2_000).items():
        table.coalesce(1).write.parquet(folder.path(name))
