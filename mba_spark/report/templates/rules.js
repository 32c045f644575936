// Searching and filtering the rules.

function filterRules(form) {
  const fill = tableIn(document.getElementById("rule-table"), columnsOf("rules"), { first: 15, ifEmpty: "No rule on this page fits." });
  const folded = (text) => text.normalize("NFC").toLowerCase();
  const update = () => {
    const { search, freq, confidence, lift, size } = Object.fromEntries(new FormData(form));
    const words = folded(search).split(/\s+/);
    const fits = (rule) => {
      const items = [...rule.antecedent, ...rule.consequent];
      const text = folded(items.join(" "));
      return (
        words.every((word) => text.includes(word)) &&
        rule.freq >= Number(freq) &&
        rule.confidence >= Number(confidence) / 100 &&
        rule.lift >= Number(lift) &&
        items.length <= (Number(size) || Infinity)
      );
    };
    fill(rowsOf.rules.filter(fits));
  };
  form.oninput = update;
  form.onsubmit = (event) => event.preventDefault();
  update();
}

if (rowsOf.rules.length) filterRules(document.getElementById("rule-filters"));
