-- The parameter @rows says how many.
CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, score REAL, note TEXT);
WITH RECURSIVE counter (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM counter WHERE i < @rows)
INSERT INTO users
SELECT i, 'user-' || (i * 7919 % 100003), i / 7.0, printf('%d Long Road', i % 997) FROM counter;
CREATE INDEX by_name ON users (name);
CREATE INDEX by_note ON users (note, score);
SELECT count(DISTINCT name) FROM users;
