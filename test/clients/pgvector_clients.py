# /// script
# dependencies = [
#     "numpy",
#     "pgvector==0.5.1",
#     "psycopg[binary]==3.3.11",
#     "SQLAlchemy==2.1.10",
# ]
# ///
"""Programs written for pgvector, with psycopg and with SQLAlchemy, run on flash indexes."""

import unittest

import numpy as np
import sqlalchemy
from clients import DATABASE, DIMENSIONS, QUERIES, ROWS, K, connect, create_database, follow, recall
from pgvector import HalfVector, SparseVector, Vector
from pgvector.psycopg import register_vector
from pgvector.sqlalchemy import HALFVEC, VECTOR
from sqlalchemy import Index, cast, orm, select

TYPES = {"vector": Vector, "halfvec": HalfVector, "sparsevec": SparseVector}
OPERATORS = {"l2": "<->", "cosine": "<=>", "ip": "<#>"}


def setUpModule():
    create_database()


class Psycopg(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        """Loads a table of each type by binary COPY, with its indexes already there."""
        with connect() as connection:
            register_vector(connection)
            for name, wrap in TYPES.items():
                connection.execute(
                    f"CREATE TABLE {name}s (id int PRIMARY KEY, v {name}({DIMENSIONS}))"
                )
                for metric in OPERATORS:
                    connection.execute(
                        f"CREATE INDEX {name}_{metric} ON {name}s "
                        f"USING flash (v {name}_{metric}_ops)"
                    )
                with connection.cursor().copy(f"COPY {name}s FROM STDIN (FORMAT BINARY)") as copy:
                    copy.set_types(["int4", name])
                    for number, row in enumerate(ROWS):
                        copy.write_row([number, wrap(row)])
            connection.execute("ANALYZE")

    def setUp(self):
        self.connection = self.enterContext(connect())
        register_vector(self.connection)

    def column(self, statement, parameters=None, **options):
        return [row[0] for row in self.connection.execute(statement, parameters, **options)]

    def nearest_by_sort(self, name, operator, query):
        statement = f"SELECT id FROM {name}s ORDER BY (v {operator} %s) + 0 LIMIT {K}"
        return self.column(statement, [query])

    def scans_of(self, index):
        return self.column("SELECT pg_stat_get_xact_numscans(%s::regclass)", [index])[0]

    def check_prepared(self, plan_cache_mode, counter):
        self.connection.execute(f"SET plan_cache_mode = {plan_cache_mode}")
        for name, wrap in TYPES.items():
            queries = [wrap(query) for query in QUERIES]
            for metric, operator in OPERATORS.items():
                with self.subTest(type=name, metric=metric), self.connection.transaction():
                    statement = f"SELECT id FROM {name}s ORDER BY v {operator} %b LIMIT %s"
                    found = [self.column(statement, [q, K], prepare=True) for q in queries]
                    exact = [self.nearest_by_sort(name, operator, q) for q in queries]
                    plans = self.column(
                        f"SELECT {counter} FROM pg_prepared_statements WHERE statement = %s",
                        [statement.replace("%b", "$1").replace("%s", "$2")],
                    )
                    self.assertEqual(plans, [len(queries)])
                    self.assertEqual(self.scans_of(f"{name}_{metric}"), len(queries))
                    self.assertGreaterEqual(recall(found, exact), 0.95)

    def test_custom_plans(self):
        self.check_prepared("force_custom_plan", "custom_plans")

    def test_generic_plans(self):
        self.check_prepared("force_generic_plan", "generic_plans")

    def test_functions_take_parameters(self):
        self.connection.execute("SET flash.recall = 1")
        for name, wrap in TYPES.items():
            query = wrap(QUERIES[0])
            exact = self.nearest_by_sort(name, "<->", query)
            with self.subTest(type=name), self.connection.transaction():
                search = "SELECT id FROM flash_search(%s, %s, %s)"
                self.assertEqual(self.column(search, [f"{name}_l2", query, K]), exact)

                distance = f"SELECT v <-> %s FROM {name}s WHERE id = %s"
                [radius] = self.column(distance, [query, exact[-1]])
                within = f"SELECT id FROM {name}s WHERE flash_within(v, %s, %s, 'l2')"
                self.assertCountEqual(self.column(within, [query, radius], prepare=True), exact)
                self.assertEqual(sum(self.scans_of(f"{name}_{m}") for m in OPERATORS), 2)

    def test_numpy_array_is_a_query(self):
        search = "SELECT id FROM flash_search('vector_cosine', %s, 1)"
        self.assertEqual(self.column(search, [np.array(ROWS[77])]), [77])


class Base(orm.DeclarativeBase):
    pass


class Item(Base):
    __tablename__ = "items"
    id = orm.mapped_column(sqlalchemy.Integer, primary_key=True)
    embedding = orm.mapped_column(VECTOR(DIMENSIONS))


HALF = cast(Item.embedding, HALFVEC(DIMENSIONS))
follow("SQLAlchemy", Item=Item)
Index(
    "items_half",
    HALF.label("half"),
    postgresql_using="flash",
    postgresql_ops={"half": "halfvec_l2_ops"},
)


class SQLAlchemy(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.engine = sqlalchemy.create_engine(f"postgresql+psycopg:///{DATABASE}")
        cls.addClassCleanup(cls.engine.dispose)
        Base.metadata.create_all(cls.engine)
        with orm.Session(cls.engine) as session, session.begin():
            session.add_all(Item(id=number, embedding=row) for number, row in enumerate(ROWS))
            session.flush()
            session.execute(sqlalchemy.text("ANALYZE items"))

    def check_index(self, index, distance):
        with orm.Session(self.engine) as session:

            def nearest(order):
                return session.scalars(select(Item.id).order_by(order).limit(K)).all()

            found = [nearest(distance(query)) for query in QUERIES]
            exact = [nearest(distance(query) + 0) for query in QUERIES]
            scans = sqlalchemy.text(f"SELECT pg_stat_get_xact_numscans('{index}'::regclass)")
            self.assertEqual(session.scalar(scans), len(QUERIES))
            self.assertGreaterEqual(recall(found, exact), 0.95)

    def test_column(self):
        self.check_index("items_cosine", Item.embedding.cosine_distance)

    def test_half_precision_expression(self):
        self.check_index("items_half", HALF.l2_distance)

    def test_reflection(self):
        index = sqlalchemy.inspect(self.engine).get_indexes("items")[0]
        options = index["dialect_options"]
        self.assertEqual(options["postgresql_using"], "flash")
        self.assertEqual(options["postgresql_ops"], {"embedding": "vector_cosine_ops"})

    def test_hnsw_option_is_accepted(self):
        table = sqlalchemy.Table("items", sqlalchemy.MetaData(), sqlalchemy.Column("embedding"))
        index = Index("left", table.c.embedding, postgresql_using="flash", postgresql_with={"m": 8})
        with self.engine.connect() as connection:
            index.create(connection)
            self.assertTrue(sqlalchemy.inspect(connection).has_index("items", "left"))


if __name__ == "__main__":
    unittest.main()
