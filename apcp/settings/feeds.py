from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from apcp.settings.section import Section


def _base_url(text: str) -> str:
    if not text.strip().startswith(("http://", "https://")):
        raise ValueError("must begin with http:// or https://")
    return text.strip().rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_base_url)]


class FeedSettings(Section):
    openaq_key: SecretStr | None = Field(
        None, description="Free from explore.openaq.org. Keep it in APCP_FEEDS__OPENAQ_KEY."
    )
    openaq_url: BaseUrl = Field("https://api.openaq.org/v3", description="OpenAQ's API.")
    openaq_archive_url: BaseUrl = Field(
        "https://openaq-data-archive.s3.amazonaws.com", description="OpenAQ's daily files, for history."
    )
    openaq_delay_minutes: int | None = Field(
        None, ge=0, le=2880, description="How late OpenAQ's readings usually are. Unset, `apcp discover` measures it."
    )
    cnemc_url: BaseUrl = Field("https://air.cnemc.cn:18007", description="China's national network.")
    cnemc_ca_bundle: Path | None = Field(
        None, description="The full path of a PEM file, if CNEMC's certificate is from an authority not trusted here."
    )
    cnemc_history_url: BaseUrl = Field("https://quotsoft.net/air/data", description="A mirror of its daily files.")
    airnow_url: BaseUrl = Field("https://files.airnowtech.org/airnow", description="AirNow's hourly files.")
    open_meteo_key: SecretStr | None = Field(
        None,
        description="For commercial use, with customer- before the host names. Keep it in APCP_FEEDS__OPEN_METEO_KEY.",
    )
    open_meteo_url: BaseUrl = Field(
        "https://api.open-meteo.com/v1", description="Weather. The free hosts are for non-commercial use only."
    )
    open_meteo_history_url: BaseUrl = Field(
        "https://previous-runs-api.open-meteo.com/v1", description="Past weather forecasts, as they were issued."
    )
    open_meteo_geocoding_url: BaseUrl = Field(
        "https://geocoding-api.open-meteo.com/v1", description="Finds a city by its name."
    )
    timeout_seconds: float = Field(20, gt=0, le=600, description="How long a feed may stay silent in one request.")
    ingest_seconds: float = Field(
        120, gt=0, le=1500, description="The hourly job waits this long for the feeds, then goes on with what came."
    )
