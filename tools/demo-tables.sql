-- The tables of ./dev demo: pictures of clothing, and others to search for.
CREATE EXTENSION flash;

CREATE TABLE items (id int PRIMARY KEY, label int, pixels real[]);
CREATE TABLE queries (LIKE items INCLUDING ALL);

-- A vector of 3 kB fits in its row, where it is faster to read than compressed or out of line.
ALTER TABLE items ALTER pixels SET STORAGE PLAIN;
ALTER TABLE queries ALTER pixels SET STORAGE PLAIN;

CREATE FUNCTION kind(label int) RETURNS text
RETURN ('{T-shirt,trousers,pullover,dress,coat,sandal,shirt,sneaker,bag,boot}'::text[])[label + 1];
