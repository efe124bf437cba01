CREATE TABLE orders (id INT, customer INT, amount INT) WITH (
  'connector' = 'kafka',
  'topic' = 'orders',
  'format' = 'json',
  'scan.startup.mode' = 'earliest-offset',
  'properties.bootstrap.servers' = '$BROKERS',
  'properties.group.id' = 'flink'
);

-- This sink reuses its transactional ids, and after a crash asks the brokers which of them are open.
CREATE TABLE large_orders (customer INT, id INT, cents INT) WITH (
  'connector' = 'kafka',
  'topic' = 'large',
  'key.format' = 'json',
  'key.fields' = 'customer',
  'value.format' = 'json',
  'value.fields-include' = 'EXCEPT_KEY',
  'sink.delivery-guarantee' = 'exactly-once',
  'sink.transactional-id-prefix' = 'large',
  'sink.transaction-naming-strategy' = 'POOLING',
  'properties.bootstrap.servers' = '$BROKERS',
  'properties.transaction.timeout.ms' = '900000'
);

-- This one takes a new id for each checkpoint, and after a crash tries them in turn until one has epoch 0.
CREATE TABLE totals (customer INT PRIMARY KEY NOT ENFORCED, orders BIGINT, total INT) WITH (
  'connector' = 'upsert-kafka',
  'topic' = 'totals',
  'key.format' = 'json',
  'value.format' = 'json',
  'value.fields-include' = 'EXCEPT_KEY',
  'sink.delivery-guarantee' = 'exactly-once',
  'sink.transactional-id-prefix' = 'totals',
  'properties.bootstrap.servers' = '$BROKERS',
  'properties.transaction.timeout.ms' = '900000'
);

EXECUTE STATEMENT SET BEGIN
  INSERT INTO large_orders SELECT customer, id, 100 * amount FROM orders WHERE amount >= 30;
  INSERT INTO totals SELECT customer, COUNT(*), SUM(amount) FROM orders GROUP BY customer;
END;
