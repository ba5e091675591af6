"""Serves the static files of the talk page and the review page."""

from http import HTTPStatus
from pathlib import Path

from sanic import Blueprint, HTTPResponse, Request, response

from rasa_audio_intent.channels.http_errors import HttpError, build_error_response

_PAGE_FILES = {file.name: file for file in (Path(__file__).parent / "page").iterdir()}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; media-src blob:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


def register_page_routes(routes: Blueprint, url_prefix: str) -> None:
    # The pages use relative URLs, so they depend on the trailing slash.
    @routes.get("/", name="page")
    async def get_talk_page(request: Request) -> HTTPResponse:
        if not request.path.endswith("/"):
            return response.redirect(f"{url_prefix}/")
        return await _serve_page_file("index.html")

    @routes.get("/review", name="review")
    async def get_review_page(request: Request) -> HTTPResponse:
        if request.path.endswith("/"):
            return response.redirect("../review")
        return await _serve_page_file("review.html")

    @routes.get("/page/<name:str>", name="page_part")
    async def get_page_file(request: Request, name: str) -> HTTPResponse:
        return await _serve_page_file(name)


async def _serve_page_file(name: str) -> HTTPResponse:
    if name not in _PAGE_FILES:
        return build_error_response(HttpError(HTTPStatus.NOT_FOUND, "The page has no such file."))
    return await response.file(_PAGE_FILES[name], headers=dict(_PAGE_HEADERS))
