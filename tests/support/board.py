"""The way to the duty board in a browser."""


def logged_in(browser, airflow, user="forecaster", **tab_options):
    """A tab that has been through Airflow's own login form."""
    tab = browser.new_context(**tab_options).new_page()
    tab.set_default_timeout(120_000)
    tab.goto(airflow.url)
    tab.fill("[name=username]", user)
    tab.fill("[name=password]", airflow.password(user))
    tab.click("[type=submit]")
    tab.get_by_role("link", name="PM2.5").wait_for()
    return tab
