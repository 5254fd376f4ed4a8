"""The chart as a PNG, because mail programs do not show SVG. Its colours suit a light page and a dark one."""

from io import BytesIO

from PIL import Image, ImageColor, ImageDraw, ImageFont

from apcp.bulletins.chart import Chart, Point

WIDTH, HEIGHT = 1072, 470  # twice the size it is shown at
AXIS_SHARE = 8  # percent of the width, on the left, for the scale
FOOT = 16
SMOOTHING = 2  # Pillow draws jagged lines, so they are drawn this much larger and shrunk
GREY, BLUE = (122, 133, 146), (47, 127, 214)


def picture(chart: Chart) -> bytes:
    left = WIDTH * AXIS_SHARE / 100

    def pixels(points: list[Point], zoom: int = 1) -> list[Point]:
        return [((left + x * (WIDTH - left) / 100) * zoom, y * (HEIGHT - FOOT) / 100 * zoom) for x, y in points]

    ground = Image.new("RGBA", (WIDTH, HEIGHT))
    pen = ImageDraw.Draw(ground)
    for band, top, height in chart.stripes:
        colour = ImageColor.getrgb(band.colour)[:3]
        pen.rectangle(pixels([(0, top), (100, top + height)]), (*colour, 24))
        pen.rectangle(pixels([(0, top), (0.8, top + height)]), colour)
    for _, x, _ in chart.days[1:]:
        pen.line(pixels([(x, 0), (x, 100)]), (*GREY, 70), 2)
    pen.line(pixels([(chart.now, 0), (chart.now, 100)]), GREY, 2)
    font = ImageFont.load_default(30)
    for label, y in chart.ticks:
        pen.line(pixels([(0.9, y), (100, y)]), (*GREY, 70), 2)
        pen.text((left - 10, pixels([(0, y)])[0][1]), label, GREY, font, anchor="rm")

    lines = Image.new("RGBA", (WIDTH * SMOOTHING, HEIGHT * SMOOTHING))
    pen = ImageDraw.Draw(lines)
    pen.polygon(pixels(chart.likely, SMOOTHING), (*BLUE, 64))
    pen.line(pixels(chart.mean, SMOOTHING), BLUE, 6 * SMOOTHING, "curve")
    for run in chart.measured:
        pen.line(pixels(run, SMOOTHING), GREY, 2 * SMOOTHING)
        for point in pixels(run, SMOOTHING):
            pen.circle(point, 4 * SMOOTHING, GREY)
    ground.alpha_composite(lines.reduce(SMOOTHING))

    file = BytesIO()
    ground.save(file, "PNG", compress_level=3)
    return file.getvalue()
