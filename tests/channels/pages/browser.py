"""Viewports, user actions and layout checks that the browser tests share."""

DESKTOP = {"width": 1100, "height": 720}
PHONE = {"width": 340, "height": 700}
MARKUP = '"><img src=x onerror=alert(1)>'
MIN_CONTRAST_RATIO = 4.5

# WCAG 2's contrast ratio of each visible text, over its composited backgrounds. A canvas parses and blends the colors.
_CONTRAST_SCRIPT = """() => {
    const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    const computeLuminance = (colors) => {
        for (const color of colors) {
            canvas.fillStyle = color;
            canvas.fillRect(0, 0, 1, 1);
        }
        const [red, green, blue] = Array.from(canvas.getImageData(0, 0, 1, 1).data, (value) => value / 255)
            .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
    };
    const listBackgrounds = (element) => element
        ? [...listBackgrounds(element.parentElement), getComputedStyle(element).backgroundColor]
        : [matchMedia("(prefers-color-scheme: dark)").matches ? "#121212" : "#fff"];
    const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
    return [...document.querySelectorAll("body :not(:disabled)")]
        .filter((element) => hasText(element) && element.checkVisibility())
        .map((element) => {
            const backgrounds = listBackgrounds(element);
            const ratio = computeLuminance([...backgrounds, getComputedStyle(element).color])
                / computeLuminance(backgrounds);
            return [Math.max(ratio, 1 / ratio), element.textContent];
        });
}"""


def check_width_and_contrast(page):
    assert page.evaluate("() => document.documentElement.scrollWidth") <= page.viewport_size["width"]
    for color_scheme in ("dark", "light"):
        page.emulate_media(color_scheme=color_scheme)
        ratio, text = min(page.evaluate(_CONTRAST_SCRIPT))
        assert ratio >= MIN_CONTRAST_RATIO, f"{text!r} in {color_scheme} mode"


def send_text(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_label("Message").press("Enter")


def send_file(page, content, name="clip.wav"):
    page.locator("#file").set_input_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})
