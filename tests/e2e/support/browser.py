"""Looks at a page as headless Chromium has laid it out."""

import html
import json
import re
import subprocess

PROBE = """<!doctype html><meta charset=utf-8><pre></pre>
<iframe src="%s" style="width: %dpx; height: 800px; border: 0"></iframe>
<script>
onload = () => {
  const page = frames[0].document;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((node) => node.textContent);
  document.querySelector("pre").textContent = JSON.stringify(%s);
};
</script>"""


def look(page, expression, width=1100):
    """`expression` is JavaScript, and may use `page`, `all(selector)` and `texts(selector)`."""
    probe = page.with_name("probe.html")
    probe.write_text(PROBE % (page.name, width, expression))
    flags = [
        *("--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *("--no-proxy-server", f"--user-data-dir={page.parent / 'profile'}", "--dump-dom"),
    ]
    shown = subprocess.run(
        ["chromium", *flags, probe.as_uri()], capture_output=True, check=True, timeout=120
    ).stdout.decode()
    return json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", shown, re.DOTALL)[1]))
