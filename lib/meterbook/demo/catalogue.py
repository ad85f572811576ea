"""The company's cloud accounts, and the things that it buys through them."""

from dataclasses import dataclass, replace

from meterbook.demo import story
from meterbook.demo.workload import PROJECT


@dataclass(frozen=True)
class Account:
    provider: str
    billing_account_id: str
    sub_account_id: str
    sub_account_name: str
    region: str


@dataclass(frozen=True)
class Sku:
    account: Account
    service: str
    service_category: str
    sku_id: str
    unit: str
    list_usd: float


AWS_DATA = Account("AWS", "012345678901", "111122223333", "data-platform", "us-east-1")
AWS_SHARED = replace(AWS_DATA, sub_account_id="444455556666", sub_account_name="shared-services")
GCP_ANALYTICS = Account("Google Cloud", "01A2B3-C4D5E6-F7A8B9", PROJECT, "Analytics", "us")
GCP_ML = replace(GCP_ANALYTICS, sub_account_id="retail-ml", sub_account_name="Machine learning")
SNOWFLAKE = Account("Snowflake", "EXAMPLERETAIL", "FIN12345", "finance", "us-east-1")

EMR_NODE = Sku(AWS_DATA, "Amazon EMR", "Analytics", "EMR-NODE", "Node-Hours", story.USD_PER_NODE_HOUR)
EC2_BROKER = Sku(AWS_DATA, "Amazon EC2", "Compute", "EC2-M6I-XLARGE", "Hours", 0.192)
KINESIS = Sku(AWS_DATA, "Amazon Kinesis", "Analytics", "KINESIS-DATA-IN", "GB", 0.08)
SAVINGS_PLAN = Sku(AWS_DATA, "Savings Plans", "Compute", "COMPUTE-SP-1Y-UPFRONT", "USD", 1.0)
S3_STORAGE = Sku(AWS_SHARED, "Amazon S3", "Storage", "S3-STANDARD", "GB-Months", 0.023)
NAT_GATEWAY = Sku(AWS_SHARED, "Amazon VPC", "Networking", "NAT-GATEWAY-BYTES", "GB", 0.045)
DATA_TRANSFER = Sku(AWS_SHARED, "AWS Data Transfer", "Networking", "DATA-TRANSFER-OUT", "GB", 0.09)
SUPPORT = Sku(AWS_SHARED, "AWS Support", "Management and Governance", "SUPPORT-PLAN", "Months", 750.0)

DATAPROC_NODE = Sku(GCP_ML, "Dataproc", "Analytics", "DATAPROC-NODE", "Node-Hours", story.USD_PER_NODE_HOUR)
GCS_STORAGE = Sku(GCP_ML, "Cloud Storage", "Storage", "GCS-STANDARD", "GiB-Months", 0.02)
BIGQUERY_SCAN = Sku(GCP_ANALYTICS, "BigQuery", "Analytics", "BQ-ON-DEMAND", "TiB", story.USD_PER_TIB)
BIGQUERY_SLOTS = Sku(GCP_ANALYTICS, "BigQuery", "Analytics", "BQ-ENTERPRISE-SLOTS", "Slot-Hours", 0.06)

WAREHOUSE_MEDIUM = Sku(
    SNOWFLAKE, "Snowflake Warehouses", "Analytics", "WAREHOUSE-MEDIUM", "Credits", story.USD_PER_CREDIT
)
WAREHOUSE_LARGE = replace(WAREHOUSE_MEDIUM, sku_id="WAREHOUSE-LARGE")
SNOWFLAKE_STORAGE = Sku(SNOWFLAKE, "Snowflake Storage", "Storage", "STORAGE-CAPACITY", "TB-Months", 23.0)
