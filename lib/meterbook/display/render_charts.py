"""The renderer's process. For each line of Vega-Lite that it reads, it writes a line of JSON with the SVG.

It is run by its path and imports nothing of Meterbook, so that it stays small.
"""

import json
import sys

import vl_convert


def main() -> None:
    # This chart only starts the engine, which takes a third of a second.
    vl_convert.vegalite_to_svg({"mark": "text", "data": {"values": [{}]}, "encoding": {"text": {"value": "0"}}})
    for line in sys.stdin:
        try:
            answer = {"svg": vl_convert.vegalite_to_svg(line, allowed_base_urls=[])}
        except ValueError as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
