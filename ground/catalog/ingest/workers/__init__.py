"""A crawl on a cluster: tasks go through Kafka to workers, which analyse and commit them."""
