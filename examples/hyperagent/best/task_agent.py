'''Few-shot classification. The long prefix is fixed, so only the input costs new tokens.'''

import random
import re

from avo_ray.evalkit import model
from examples import DOMAINS, KINDS
from focus import TYPE, expect
from recall import nearest


def plain(text):
    return ' '.join(re.findall('[a-z0-9]+', text.lower()))


def match(said, names):
    # The label that the reply names, if any.
    found = [n for n in names if f' {n} ' in f' {said} ']
    return names[min(found, key=lambda n: (said.find(n), -len(n)))] if found else None


def complete(head, start, right):
    try:
        reply = model.ask([{'role': 'user', 'content': head}, {'role': 'assistant', 'content': start}], max_tokens=7)
    except model.ModelError:
        reply = model.ask(head + 2 * chr(10) + start, max_tokens=8)
    reply = reply.removeprefix(start).strip().removeprefix(right + ':')
    return plain(reply.strip().partition(chr(10))[0])


def solve(task: dict[str, str]) -> str:
    nl = chr(10)
    if task['domain'] not in DOMAINS:
        return model.ask(nl.join([task['instructions'], 'Give only the answer.', task['input']])).strip()
    goal, left, right, table = DOMAINS[task['domain']]
    names = {plain(label): label for label in table}
    names.update({plain(n): label for label, rows in table.items() for n, _ in rows})
    shots = [row for rows in table.values() for row in rows]
    head = f'{goal} Options: ' + ', '.join(dict.fromkeys(n for n, _ in shots)) + '.'
    random.Random(0).shuffle(shots)
    text = ' '.join(task['input'].split()[:60])
    body = ''.join(f'{left}: {e}{nl}{right}: {n}{nl}{nl}' for n, e in shots)
    start = f'{body}{left}: {text}{nl}{right}:'
    said = complete(head, start, right)
    first = match(said, names)
    if task['domain'] == 'trec':
        def read(reply):
            # An unlisted kind is most likely a kind of thing.
            kinds = {w: k for k, ws in KINDS.items() for w in ws.split()}
            return match(reply, names) or match(reply, kinds) or TYPE.get(reply, 'entity')

        form = expect(text)
        if not form or read(said) in form[0]:
            return read(said)
        # The answer does not fit the question's form: show a reminder and ask again.
        allowed, name, question, firm = form
        hint = f'{left}: {question}{nl}{right}: {name}{nl}{nl}'
        if firm:
            again = read(complete(head, f'{body}{hint}{left}: {text}{nl}{right}:', right))
            return again if again in allowed else allowed[0]
        # The model is drawn to other nouns in a long question, so ask about the head noun alone.
        again = read(complete(head, f'{body}{left}: {question}{nl}{right}:', right))
        return again if again in allowed else read(said)
    near = nearest(text if first else f'{text} {said}')
    if first and any(k == first and score >= 0.85 * near[0][0] for score, k, _ in near):
        return first
    # Similar examples point elsewhere: show them, after the same cached prefix, and ask again.
    shown = [row for row in near[:2] if row[0] >= 0.7 * near[0][0]]
    hints = ''.join(f'{left}: {e}{nl}{right}: {table[k][0][0]}{nl}{nl}' for _, k, e in reversed(shown))
    again = match(complete(head, f'{body}{hints}{left}: {text}{nl}{right}:', right), names)
    return again if again in [k for _, k, _ in near[:3]] else near[0][1]
