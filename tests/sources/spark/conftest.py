"""One real cluster on loopback for all of these tests, with two executor processes."""

import itertools
import os
import shutil
import sys

import polars as pl
import pyspark
import pytest
from pyspark.sql import SparkSession

HERE = os.path.dirname(__file__)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if str(item.path).startswith(HERE + os.sep):
            item.add_marker(pytest.mark.xdist_group("spark"))
            item.add_marker(pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"))


@pytest.fixture(scope="package")
def spark(tmp_path_factory):
    if not (shutil.which("java") or os.environ.get("JAVA_HOME") or os.environ.get("CI")):
        pytest.skip("The Spark tests need Java 17 or later.")
    scratch = tmp_path_factory.mktemp("spark")
    # The cluster's workers look for jars in their home and write into it, so they get one of their own.
    home = scratch / "home"
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(os.path.join(pyspark.__path__[0], name))
    # Short jobs end before the JVM's slower compiler would pay off.
    quick_java = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.maxResultSize": "2m",
        "spark.driver.extraJavaOptions": quick_java,
        "spark.executor.extraJavaOptions": quick_java,
        "spark.locality.wait": 0,
        "spark.log.level": "ERROR",
        "spark.sql.files.openCostInBytes": "128m",  # a partition for each file
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(scratch),
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.delenv("POLARS_MAX_THREADS", raising=False)
        with SparkSession.builder.master("local-cluster[2,1,1536]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture
def small_parts(spark, shrink):
    """Call it with a number of rows to have a small table cut into several ranges."""
    return lambda rows: shrink(spark_part_rows=rows)


@pytest.fixture
def on_spark(spark, tmp_path):
    """Turns a frame into a Spark DataFrame of three partitions: most of the rows, a tenth of them, and none."""
    folders = (tmp_path / str(number) for number in itertools.count())

    def saved(table):
        folder, cut = next(folders), table.height * 9 // 10
        table = table.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
        for name, rows in {"most": table[:cut], "rest": table[cut:], "none": table.clear()}.items():
            rows.write_parquet(folder / f"{name}.parquet", mkdir=True)
        return spark.read.parquet(str(folder))

    return saved
