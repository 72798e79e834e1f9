# /// script
# dependencies = [
#     "Django==5.2.20",
#     "numpy",
#     "pgvector==0.5.1",
#     "psycopg[binary]==3.3.11",
# ]
# ///
"""Django's migrations create a flash index, and its querysets search it."""

import importlib
import sys
import tempfile
import unittest
from pathlib import Path

import django.conf
from clients import (
    DATABASE,
    METADATA,
    QUERIES,
    RADIUS,
    ROLES,
    ROWS,
    ClientTest,
    K,
    create_database,
    examples,
    execute,
)
from django.apps import apps
from django.contrib.postgres.operations import AddIndexConcurrently, RemoveIndexConcurrently
from django.core.management import call_command
from django.db import connections, migrations
from django.db.migrations.loader import MigrationLoader
from django.db.models import F, Min, Q, Subquery
from pgvector.django import CosineDistance, HnswIndex, L2Distance, MaxInnerProduct

FILTERS = [
    Q(meta__lang="en"),
    Q(meta__contains={"lang": "en"}),
    Q(meta__lang__in=["de", "fr"]),
    Q(meta__tags__contains=["a3"]),
    Q(meta__price__lt=20),
    Q(meta__lang="fr") | Q(year=2003),
    ~Q(year=2003),
]


def manage(*arguments):
    call_command(*arguments, verbosity=0)


def write_application():
    """Makes the package "shop" from the migration and the models in the docs."""
    directory = unittest.enterModuleContext(tempfile.TemporaryDirectory())
    (_, migration), (_, models) = examples("Django")
    Path(directory, "shop/migrations").mkdir(parents=True)
    for name, text in {
        "__init__": "",
        "models": models,
        "migrations/__init__": "",
        "migrations/0001_extensions": migration,
    }.items():
        Path(directory, f"shop/{name}.py").write_text(text)
    sys.path.append(directory)


def database(role, **options):
    engine = "django.db.backends.postgresql"
    return {"ENGINE": engine, "NAME": DATABASE, "USER": role, "OPTIONS": options}


def setUpModule():
    create_database(extensions=False)
    write_application()
    bound = {"server_side_binding": True, "prepare_threshold": 5}
    django.conf.settings.configure(
        INSTALLED_APPS=["django.contrib.postgres", "shop"],
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        DATABASES={"default": database("postgres")}
        | {role: database(role) for role in ROLES}
        | {f"{role}_bound": database(role, **bound) for role in ROLES},
    )
    django.setup()
    manage("makemigrations", "shop")
    importlib.invalidate_caches()
    manage("migrate")

    item = apps.get_model("shop.Item")
    item.objects.bulk_create(
        item(embedding=row, year=metadata["year"], meta=metadata)
        for row, metadata in zip(ROWS, METADATA, strict=True)
    )
    execute("ANALYZE")


def ids(items):
    return [item.id for item in items]


def nearest(*conditions, distance=CosineDistance):
    def search(items, query):
        return ids(items.filter(*conditions).order_by(distance("embedding", query))[:K])

    return search


def with_score(items, query):
    return items.annotate(score=1 - CosineDistance("embedding", query))


class Items(ClientTest):
    index = "item_embedding"

    def open(self, role, bound=False):
        return apps.get_model("shop.Item").objects.using(f"{role}_bound" if bound else role)

    def check_both(self, search, **options):
        """With values in the statement's text, as by default, and with parameters."""
        for bound in (False, True):
            with self.subTest(server_side_binding=bound):
                self.check(search, self.clients(bound=bound), **options)


class Searches(Items):
    def test_distances(self):
        for distance in (CosineDistance, L2Distance, MaxInnerProduct):
            with self.subTest(distance.__name__):
                self.check_both(nearest(distance=distance))

    def test_second_page(self):
        def search(items, query):
            items = items.annotate(distance=CosineDistance("embedding", query))
            return ids(items.order_by("distance")[K : 2 * K])

        self.check_both(search)

    def test_filter_column(self):
        for scan in self.check(nearest(Q(year__range=(2005, 2010))), self.clients()):
            self.assertIn("year", scan["Index Cond"])

    def test_filters(self):
        for condition in FILTERS:
            with self.subTest(condition):
                self.check(nearest(condition), self.clients())

    def test_like_another_row(self):
        def search(items, query):
            other = Subquery(items.filter(id=1 + QUERIES.index(query)).values("embedding"))
            return ids(items.order_by(CosineDistance("embedding", other))[:K])

        self.check_both(search)

    def test_order_by_score(self):
        self.check_both(lambda items, query: ids(with_score(items, query).order_by("-score")[:K]))

    def test_score_threshold(self):
        def search(items, query):
            items = with_score(items, query).filter(score__gt=1 - RADIUS)
            return ids(items.order_by("-score")[:K])

        self.check_both(search, rows=None)

    def test_radius(self):
        def search(items, query):
            items = items.alias(distance=CosineDistance("embedding", query))
            return sorted(ids(items.filter(distance__lt=RADIUS)))

        self.check_both(search, rows=None, exact=True)

    def test_distinct(self):
        def search(items, query):
            items = items.annotate(distance=CosineDistance("embedding", query))
            return ids(items.distinct().order_by("distance")[:K])

        self.check_both(search)

    def test_best_chunk_of_each_document(self):
        def search(items, query):
            documents = items.values(document=F("id") / 4)
            documents = documents.annotate(best=Min(CosineDistance("embedding", query)))
            return [row["document"] for row in documents.order_by("best")[:K]]

        self.check_both(search, exact=True)


class Migrations(Items):
    def apply(self, *operations):
        migration = migrations.Migration("change", "shop")
        migration.operations = operations
        with connections["default"].schema_editor(atomic=False) as editor:
            self.state = migration.apply(self.state, editor)

    def test_models_match_their_migrations(self):
        manage("check")
        manage("makemigrations", "--check")

    def test_hnsw_is_replaced_concurrently(self):
        [flash] = apps.get_model("shop.Item")._meta.indexes
        hnsw = HnswIndex(name="old", fields=["embedding"], opclasses=["vector_cosine_ops"], m=4)
        self.state = MigrationLoader(connections["default"]).project_state()
        self.apply(migrations.RemoveIndex("item", flash.name), migrations.AddIndex("item", hnsw))
        self.apply(AddIndexConcurrently("item", flash), RemoveIndexConcurrently("item", "old"))
        self.check(nearest(), self.clients())


if __name__ == "__main__":
    unittest.main()
