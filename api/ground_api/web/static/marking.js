// Split by example: a selected field gets braces, and each example is shown as it will be split.

const FIELD = /(?<!\\)\{((?:\\[{}]|[^{}])*)(?<!\\)\}/;
const ESCAPED_BRACE = /\\([{}])/g;

function show(input, output) {
  // Every other piece is a field.
  const pieces = input.value.split(FIELD).map((text) => text.replace(ESCAPED_BRACE, "$1"));
  const nodes = pieces.map((text, at) =>
    at % 2 ? Object.assign(document.createElement("mark"), { textContent: text }) : text,
  );
  output.replaceChildren(...(pieces.length > 1 ? nodes : []));
}

for (const example of document.querySelectorAll(".example")) {
  const [input, button, output] = example.children;
  input.addEventListener("input", () => show(input, output));
  button.addEventListener("click", () => {
    const { value, selectionStart: start, selectionEnd: end } = input;
    input.setRangeText(`{${value.slice(start, end)}}`, start, end, "end");
    input.focus();
    show(input, output);
  });
  show(input, output);
}
