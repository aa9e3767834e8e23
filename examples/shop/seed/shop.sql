CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, credit_cents INTEGER NOT NULL DEFAULT 0);
CREATE TABLE products (sku TEXT PRIMARY KEY, name TEXT NOT NULL, price_cents INTEGER NOT NULL, stock INTEGER NOT NULL);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers,
    sku TEXT NOT NULL REFERENCES products,
    status TEXT NOT NULL,
    total_cents INTEGER NOT NULL,
    refunded_cents INTEGER NOT NULL DEFAULT 0
);

INSERT INTO customers (id, name) VALUES
    (71, 'Maple Cafe'), (34, 'Harbor Hotel'), (58, 'Cedar School'), (92, 'Union Bakery'), (46, 'Summit Gym');

INSERT INTO products VALUES
    ('K-41', 'Kettle', 3800, 6), ('M-17', 'Mug', 900, 44), ('G-83', 'Grinder', 6400, 2),
    ('T-29', 'Teapot', 2700, 9), ('S-55', 'Scale', 2200, 0), ('F-62', 'Flask', 1900, 13);

INSERT INTO orders (id, customer_id, sku, status, total_cents) VALUES
    (211, 71, 'K-41', 'paid', 7600), (212, 34, 'M-17', 'paid', 5400), (213, 58, 'G-83', 'shipped', 6400),
    (214, 92, 'T-29', 'paid', 8100), (215, 46, 'F-62', 'paid', 3800), (216, 71, 'S-55', 'shipped', 4400),
    (217, 34, 'K-41', 'paid', 3800), (218, 92, 'M-17', 'paid', 9000);
