-- A little of everything: parsing, planning, indices, joins, sorting, triggers, windows and JSON.
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE, region INTEGER);
CREATE TABLE sale(id INTEGER PRIMARY KEY, customer REFERENCES customer, price REAL, note TEXT);
CREATE TABLE change(sale, difference);
CREATE INDEX sale_by_customer ON sale(customer, price);
CREATE TRIGGER log AFTER UPDATE OF price ON sale
BEGIN INSERT INTO change VALUES(new.id, new.price - old.price); END;
CREATE VIEW total AS SELECT customer, sum(price) AS amount, count(*) AS sales FROM sale GROUP BY 1;

BEGIN;
WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i + 1 FROM n WHERE i < 150)
INSERT INTO customer SELECT i, printf('c%04x', i * 7919 % 65536), i % 7 FROM n;
WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i + 1 FROM n WHERE i < 600)
INSERT INTO sale SELECT i, i * 31 % 150 + 1, i * 37 % 1000 / 8.0, json_object('n', i, 'tag', hex(i))
FROM n;
COMMIT;

SELECT region, round(avg(amount), 2), max(sales) FROM total JOIN customer ON id = customer
GROUP BY region ORDER BY 2 DESC;
SELECT name, rank() OVER (PARTITION BY region ORDER BY name DESC) FROM customer LIMIT 60;
SELECT count(DISTINCT note ->> 'tag') FROM sale WHERE note LIKE '%3%' AND price BETWEEN 10 AND 90;
UPDATE sale SET price = price * 1.1 WHERE customer IN (SELECT id FROM customer WHERE region = 3);
SELECT date('2020-01-01', '+' || sale || ' days'), difference FROM change ORDER BY 2 LIMIT 20;
DELETE FROM sale WHERE id % 5 = 0;
SELECT upper(name) FROM customer EXCEPT SELECT upper(name) FROM customer, sale
WHERE customer.id = sale.customer AND price > 30;
ALTER TABLE customer RENAME COLUMN region TO area;
ANALYZE;
PRAGMA integrity_check;
