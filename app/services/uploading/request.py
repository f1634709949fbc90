"""What is asked of an upload and of its preview, and what they answer."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from neuralcb.answers import ColumnPreview, FeatureReport, Overlap
from neuralcb.errors import RecordError
from neuralcb.options import DecimalMark, UploadOptions


@dataclass(frozen=True)
class UploadRequest:
    policy: str
    body: Path  # in a scratch folder that the upload may write to
    options: UploadOptions
    idempotency_key: str | None = None
    file_name: str | None = None


class UploadAnswer(BaseModel):
    upload_id: str | None = Field(description="Null for a dry run.")
    accepted: int
    duplicates: int = Field(description="Records whose event id was there already.")
    rejected: int
    errors: list[RecordError] = Field(description="The first 100.")
    warnings: list[str]
    overlaps: list[Overlap] = Field([], description="Earlier uploads that share many rows with this file.")
    columns: list[ColumnPreview] | None = Field(None, description="For a dry run: how each column is read.")
    features: list[FeatureReport] | None = Field(
        None, description="For a dry run: what training makes of each feature."
    )


class PreviewOptions(BaseModel):
    is_cut: bool = False  # whether the body is only the beginning of the file
    header: list[str] = []  # some names of the row that the user takes for the header
    sheet: str | None = None
    decimal: DecimalMark | None = None


@dataclass(frozen=True)
class PreviewRequest:
    policy: str
    body: Path  # in a scratch folder, as an upload's is
    options: PreviewOptions


class FileColumn(BaseModel):
    """A column, or a key of the records' `context`, as the policy would take it unasked."""

    name: str
    examples: list[str]
    role: str | None = None
    standard_role: str | None = None  # what its name makes of it while no other column has that role
    is_left_out: bool = False
    is_outcome: bool = False
    is_in_context: bool = False


class FilePreview(BaseModel):
    needs_whole_file: bool = False
    header: list[str] = []
    rows: list[list[str]] = []
    top_rows: list[list[str]] = []  # each could be the header
    columns: list[FileColumn] = []
    other_sheets: list[str] = []
    excerpt: str | None = None  # to be checked in the place of a large file
    warnings: list[str] = []  # those that a check of the excerpt cannot give
