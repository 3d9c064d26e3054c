// The page's request as code to paste. Whatever the user typed stays inside its quotes.

const shell = (text) => (/^[\w@=:./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

export function python(url, fileName, fields) {
  const options = Object.entries(fields).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  const given = [JSON.stringify(fileName), ...options];
  const call = options.length ? `\n${given.map((line) => `    ${line},\n`).join("")}` : given[0];
  return [
    "import platewise",
    "",
    `client = platewise.Client(${JSON.stringify(url)})`,
    `report = client.analyze(${call})`,
  ].join("\n");
}

export function curl(url, fileName, fields) {
  // curl reads ";" and "," in a bare file name, and a leading "@" or "<" in an -F value.
  const file = /^\w[\w.-]*$/.test(fileName) ? fileName : `"./${fileName.replace(/["\\]/g, "\\$&")}"`;
  return [
    `curl ${shell(url)}`,
    `-F ${shell(`photo=@${file}`)}`,
    ...Object.entries(fields).map(([name, value]) => `--form-string ${shell(`${name}=${value}`)}`),
  ].join(" \\\n  ");
}
