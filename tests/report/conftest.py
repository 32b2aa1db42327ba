"""A report on every claim, made once, and the two browsers that open it."""

import os
import shutil

import pytest
from selenium import webdriver

from ocerl.bounds.catalogue import statements
from ocerl.bounds.tables import NAMES, table
from ocerl.experiments.figures.catalogue import reproduce
from ocerl.experiments.report.outline import is_disputed
from ocerl.experiments.report.page import page
from ocerl.verify.claim import Finding
from ocerl.verify.ledger import ledger
from ocerl.verify.result import Result, run


@pytest.fixture(scope="session")
def results():
    """Every claim. Only the disputed ones are run: `pytest verify/` runs the others."""

    def assumed(claim):
        findings = (Finding(True, "Not run."),) * len(claim.evidence)
        return Result(claim, findings, (Finding(False, "Not run."),) * len(claim.controls))

    return {name: run(x) if is_disputed(x) else assumed(x) for name, x in ledger().items()}


@pytest.fixture(scope="session")
def tables():
    return [table(name) for name in NAMES]


@pytest.fixture(scope="session")
def figure():
    return reproduce("bounds", trials=2)


@pytest.fixture(scope="session")
def report(results, tables, figure, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(page(list(results.values()), statements(), tables, [figure]), "utf-8")
    return path


def start(name):
    """A headless browser that reaches no network, or a skip if it is not installed."""
    programs = {"chromium": ["chromium"], "firefox": ["firefox-esr", "firefox"]}[name]
    driver_name = {"chromium": "chromedriver", "firefox": "geckodriver"}[name]
    program, driver = (
        next(filter(None, map(shutil.which, programs)), None),
        shutil.which(driver_name),
    )
    if not (program and driver):
        pytest.skip(f"{name} or {driver_name} is not on PATH")
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    if name == "firefox":
        options.set_preference("network.dns.disabled", True)
        return webdriver.Firefox(options, webdriver.FirefoxService(driver))
    for flag in ("gpu", "quic", "background-networking", "component-update", "sync"):
        options.add_argument(f"--disable-{flag}")
    options.add_argument("--no-first-run")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request):
    with start(request.param) as driver:
        yield driver
