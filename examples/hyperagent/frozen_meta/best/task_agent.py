'''Classifies with one short call: a fixed (so cached) few-shot prefix, then the input.

All examples are invented. The model's reply is mapped to the nearest legal label.
'''

import difflib
import random
import re

from avo_ray.evalkit import model

NL = chr(10)

# label -> {a name that is natural for the model: examples}
TREC = {
    'abbreviation': {
        'acronym': ['What does HDMI stand for ?', 'What is the abbreviation for kilowatt ?', 'What is UNHCR ?'],
    },
    'description': {
        'definition': ['What is osmosis ?', 'What are fjords ?', 'What is a tuning fork ?', 'What is the meaning of ubuntu ?', 'What does the word quixotic mean ?'],
        'reason': ['Why do onions sting the eyes ?', 'What causes rust ?', 'What is Ada Lovelace known for ?'],
        'method': ['How do you sharpen a chisel ?', 'How can I find a lost cousin ?'],
        'explanation': ['What is the origin of the handshake ?', 'What is the difference between jam and jelly ?', 'What happened at Krakatoa ?'],
    },
    'entity': {
        'animal': ['What bird lays the smallest egg ?', 'What is the fastest fish in the sea ?', 'What kind of dog herds reindeer ?'],
        'food': ['What do Hungarians drink at weddings ?'],
        'title': ['What film starred Bill Murray as a weatherman ?', 'What was Zola s first novel ?'],
        'term': ['What is a fear of mirrors ?', 'What do you call a group of owls ?'],
        'thing': ['What instrument did Pablo Casals play ?', 'What is pewter made of ?', 'What sport does Jan Ullrich compete in ?', 'What color is a ripe quince ?', 'What language is spoken in Andorra ?', 'Name a ship that sank in the Baltic .'],
    },
    'human': {
        'person': ['Who designed the Sydney Opera House ?', 'What actor played a Roman general in Gladiator ?', 'Who was Hypatia ?', 'What was Verdi s middle name ?', 'Which king built Sanssouci ?', 'What is the name of the painter of Guernica ?', 'What was Houdini s real name ?', 'What American poet wrote about a raven ?', 'Name the inventor of the saxophone .'],
        'organization': ['What company makes the Vespa ?', 'What university did Bohr attend ?', 'Name a team that won the cup twice .'],
    },
    'location': {
        'place': ['Where do puffins nest ?', 'What country grows the most vanilla ?', 'What river flows through Porto ?', 'What is the tallest mountain in Wales ?', 'What city hosts the Palio ?', 'What is the capital of Laos ?', 'What is Peru s busiest airport ?', 'In which state is Mount Hood ?', 'What are the largest islands in Greece ?'],
    },
    'number': {
        'number': ['How many strings does a lute have ?', 'How long does a tortoise live ?', 'What is the population of Tartu ?', 'What is the average depth of Lake Como ?'],
        'date': ['When was the zipper patented ?', 'What year did Norway find oil ?'],
    },
}
BANKING = {
    'card_arrival': {'waiting for card': ['Two weeks on and my new card still has not come.', 'Can I track the card you posted?', 'Where is the card I ordered?']},
    'card_linking': {'link card': ['How do I add the card I received to the app?', 'I found my missing card and want to reactivate it.', 'I want my card to show up in the app again.']},
    'exchange_rate': {'exchange rate info': ['How do you work out your exchange rates?', 'What rate would I get today?']},
    'card_payment_wrong_exchange_rate': {'wrong exchange rate': ['I bought shoes abroad and the rate applied was incorrect.', 'The conversion on my purchase cost more than it should.']},
    'extra_charge_on_statement': {'extra charge': ['There is an odd $1 line on my account.', 'When will that additional pound you charged be refunded?']},
    'pending_cash_withdrawal': {'pending withdrawal': ['The cash I took out yesterday shows as pending.', 'The ATM gave me no money but the transaction is in progress.']},
    'fiat_currency_support': {'supported currencies': ['Which currencies do you support?', 'May I keep a balance in several currencies?']},
    'card_delivery_estimate': {'delivery time': ['How many days does shipping a card take?', 'I need the card by Friday, can you deliver faster?']},
    'automatic_top_up': {'auto top-up': ['Can my balance refill itself when it runs low?', 'Where is the auto top-up setting?']},
    'card_not_working': {'broken card': ['My card fails in every shop.', 'I think my physical card is broken.']},
    'exchange_via_app': {'convert currency': ['How do I change my dollars to yen?', 'Does the app let me exchange between USD and EUR?']},
    'lost_or_stolen_card': {'stolen or lost': ['Somebody took my wallet with the card in it.', 'I cannot find my card anywhere.']},
    'age_limit': {'age limit': ['How old must one be to join?', 'Could my daughter open an account?']},
    'pin_blocked': {'pin blocked': ['I typed the wrong code three times.', 'How can I unlock my PIN?']},
    'contactless_not_working': {'contactless': ['Tapping to pay does nothing.', 'How can I get contactless going?']},
    'top_up_by_bank_transfer_charge': {'transfer fee': ['Will I be charged for topping up by bank transfer?', 'Can I send money in by SEPA or SWIFT?', 'What does it cost to add money?']},
}
GUIDES = {
    'trec': (TREC, 'Say what type of answer each question asks for. Do not answer it.', 'Question', 'Answer type'),
    'banking': (BANKING, 'Say the topic of each message from a bank customer.', 'Message', '- topic'),
}


def words(text):
    return ' '.join(re.findall('[a-z0-9]+', text.lower()))


def nearest(reply, names):
    said = words(reply.strip().partition(chr(10))[0].rpartition(':')[2])

    def fit(name):
        name = words(name)
        return name == said, name in said, difflib.SequenceMatcher(None, name, said).ratio()

    return names[max(names, key=fit)]


# domain -> (layout, repeat the opening words first, similar examples placed last)
STYLE = {'trec': ('flat', True, 0), 'banking': ('flat', False, 1)}
FILLER = set('a an the is are was were of do does did i my me to it in s you can'.split())


BREAK = set('of in on for to at from by with that which who when where is are was were do does did has have had can will would the a an'.split())
BE = ('is', 'are', 'was', 'were', 's')


def cue(text):
    # The phrase that says what is asked for, which the model reads again before its label.
    said = words(text).split()
    if not said:
        return ''
    start = 0 if said[0] == 'name' else next((i for i, w in enumerate(said) if w in ('what', 'which', 'who', 'whom', 'whose', 'where', 'when', 'why', 'how')), 0)
    if said[0] in ('when', 'where') and ', what' in text:
        start = said.index('what') if 'what' in said else start
    wh, *rest = said[start:]
    if wh == 'how':
        return ' '.join([wh] + rest[:1])
    if wh in ('who', 'whom', 'whose', 'where', 'when', 'why') or not rest:
        return wh
    if ending := re.search('(stands? for|mean|(known|famous) for|made (of|from)|called|in common)$', ' '.join(rest)):
        if rest[0] in BREAK or rest[0] in BE:
            return 'what ' + ending[0]
    if rest[0] in ('do', 'does', 'did', 'can'):
        return ' '.join([wh] + (['call'] if 'call' in rest else rest[-2:]))
    if rest[0] in BE:
        rest = rest[1:]
        if 's' in rest[1:-1] and ' u s ' not in ' '.join([''] + rest):
            rest = rest[rest.index('s', 1) + 1:]
        elif len(rest) <= 3 and 'the' not in rest and 'of' not in rest:
            return 'what is'
    phrase = re.sub('^((the|an?|of|(names?|kinds?|types?|sort|one|some) of) )+', '', ' '.join(rest)).split()
    end = next((i for i, w in enumerate(phrase) if i and w in BREAK), len(phrase))
    return ' '.join([wh] + phrase[:min(end, 4)])


# Kinds of noun. A known head noun is glossed in the cue, and the model still picks the label.
NOUNS = {
    'person': 'person man woman boy girl actor actress author writer poet novelist playwright artist painter sculptor composer singer tenor musician president king queen emperor ruler leader dictator minister senator governor general admiral explorer inventor scientist philosopher astronaut player athlete boxer golfer pitcher comedian director character hero heroine villain detective wife husband son daughter father mother brother sister founder pope saint god goddess star celebrity nickname surname pseudonym profession occupation chemist physicist host sailor soldier coach producer architect designer journalist politician prince princess lady outlaw spy',
    'organization': 'company corporation firm manufacturer team band group organization agency university college school airline army tribe dynasty bank club network party store',
    'place': 'place country nation city town village capital state province county continent island river lake sea ocean bay gulf strait mountain peak volcano desert park street airport museum building bridge planet constellation region location birthplace border waterfall website site nationality cathedral temple castle palace hotel stadium canal forest valley port home habitat address',
    'number': 'number population percentage percent temperature distance height length width depth weight speed size area cost price salary income wage rate age expectancy span amount odds chance probability frequency latitude score toll',
    'date': 'date year day month century decade birthday birthdate',
    'animal': 'animal bird fish dog cat horse mammal insect snake creature breed species',
    'food': 'food drink fruit vegetable beer wine liquor cocktail cheese dish cereal candy meat',
    'title': 'film movie book novel play poem song album opera musical painting show series sitcom magazine newspaper',
    'term': 'fear phobia term word synonym',
    'thing': 'color colour sport game language religion instrument disease illness drug medicine plant tree flower element metal gas mineral substance material ingredient car ship plane weapon currency war battle event holiday award prize product toy organ bone letter symbol treaty fabric dance hymn gem stone tool device machine vehicle vessel computer brand vitamin chemical fuel medal technique',
    'explanation': 'origin history difference meaning definition purpose function reason cause significance importance',
    'acronym': 'abbreviation acronym',
}
VERBS = set('plays stars borders shows causes features states places costs rates scores ships spans dates bridges'.split())
KIND = {noun: kind for kind, nouns in NOUNS.items() for noun in nouns.split()}


def kind_of(word):
    forms = (word, re.sub('s$', '', word), re.sub('ies$', 'y', word), re.sub('es$', '', word))
    return next((KIND[w] for w in forms if w in KIND), None)


# Wordings whose own words mislead the model, and a plainer cue for each.
IDIOMS = [
    ('^how (do|would) you say ', 'what word (term)'),
    ('^what (is|s) (another|the other) (name|word) ', 'what word (term)'),
    ('^what (do|does|did) .* (eat|drink)$', 'what food (food)'),
    ('^what (do|does|did) .* (invent|wear|collect|manufacture|sell)$', 'what object (thing)'),
    ('^what (do|does|did) .* (weigh|cost)$', 'how much'),
    ('^what (do|does) an? [a-z]+ do$', 'what function (explanation)'),
    ('^what (is|s) the (best|easiest|fastest) way ', 'what technique (thing)'),
    ('^what bod(y|ies) of water ', 'what sea (place)'),
]


def glossed(text):
    if idiom := next((said for pattern, said in IDIOMS if re.search(pattern, words(text))), None):
        return idiom
    if re.fullmatch('What (does|is) (an? )?[A-Z.]{2,}( mean)? *[?]', text.strip()):
        return 'what stand for'
    phrase = cue(text)
    wh, *rest = phrase.split() or ['']
    # After 'what does', the cue holds the end of the question and not a head noun.
    if wh not in ('what', 'which', 'name') or re.search('(^| )what (do|does|did|can) ', words(text)):
        return phrase
    if ' '.join(rest) in ('known for', 'famous for'):
        return phrase
    kind = None
    for word in rest:  # the last of the first run of known nouns is the head
        if kind and word in VERBS:
            break
        if word in ('causes', 'caused', 'makes', 'happened', 'happens') and word == rest[0]:
            return f'{wh} {word}'
        if found := kind_of(word):
            kind = found
        elif kind:
            break
    return f'{phrase} ({kind})' if kind else phrase


# Words for each topic. They only choose which examples the model is reminded of.
HINTS = {
    'waiting for card': 'still waiting arrived received yet track tracking sent mail week status ago ordered post mailed card',
    'link card': 'link linking connect attach sync register found turned enter again reactivate app existing card',
    'exchange rate info': 'exchange rate calculated determine based source current best weekend interbank foreign',
    'wrong exchange rate': 'exchange rate wrong incorrect bad charged overcharged purchase bought item payment abroad',
    'extra charge': 'extra 1 one dollar euro pound charge fee statement unexplained pending reversed',
    'pending withdrawal': 'cash atm withdrawal withdrew pending machine still showing',
    'supported currencies': 'fiat currencies currency supported hold holding available many which different',
    'delivery time': 'delivery delivered long soon when expect arrive fast express urgent date ship send card',
    'auto top-up': 'auto automatic automatically top up low recurring interval limit',
    'broken card': 'card working work broken declined stopped unable use physical',
    'convert currency': 'change convert switch swap exchange currency another between gbp usd eur aud app',
    'stolen or lost': 'lost stolen stole missing theft thief wallet purse freeze report police left card',
    'age limit': 'age old young minimum child children kids son teenager years open account',
    'pin blocked': 'pin blocked unblock locked reset attempts tries many times entered',
    'contactless': 'contactless tap nfc terminal wave',
    'transfer fee': 'transfer sepa swift bank fee charge cost top up receive deposit',
}


def stems(text):
    return {w[:5] for w in re.sub('(?<=[a-z]{3})(ing|ed|s)(?![a-z])', '', words(text)).split() if w not in FILLER}


def similar(text, shots, count):
    # One example from each of the topics that best fit the text, closest last.
    asked = stems(text)
    bags = {name: stems(HINTS.get(name, '') + ' ' + name) for _, name in shots}
    seen = {name: stems(' '.join(x for x, n in shots if n == name)) | bag for name, bag in bags.items()}

    def weight(shared):
        return sum(sum(w in bag for bag in seen.values()) ** -0.5 for w in sorted(shared))

    ranked = sorted(bags, key=lambda n: weight(asked & bags[n]) + 0.4 * weight(asked & seen[n]))
    return [max((s for s in shots if s[1] == n), key=lambda s: weight(asked & stems(s[0])) / len(s[0]) ** 0.5) for n in ranked[len(ranked) - count:]]


def keywords(text):
    # The words of a message that say most about its topic, in their order.
    bags = [stems(x) for x in HINTS.values()]
    rarity = {w: n for w in words(text).split() if (n := sum(bool(stems(w) & b) for b in bags))}
    kept = sorted(rarity, key=rarity.get)[:3]
    return ' '.join(w for w in rarity if w in kept)


def interpret(reply, text, names, shots, trec):
    # The model often replies in its own words. Read those by meaning, and by spelling only as a last resort.
    said = words(reply.strip().partition(NL)[0].rpartition(':')[2])
    if listed := [n for n in names if (said + ' ').startswith(words(n) + ' ')]:
        return names[max(listed, key=len)]
    if not trec:
        return names[similar(f'{text} {said}', shots, 1)[0][1]]
    gloss = re.findall('[(]([a-z]+)[)]', glossed(text))
    if kind := next(filter(None, gloss + [kind_of(w) for w in said.split()]), None):
        return names[kind]
    if said.split()[-1:] == ['name']:
        return names['person']
    if said and cue(text).split()[:1] in (['what'], ['which'], ['name']) and said in cue(text) and not re.match('what (is|are|was|s) ', words(text)):
        return names['thing']  # it repeated a head noun that is no person, place or number we know
    return nearest(reply, names)


def solve(task: dict[str, str]) -> str:
    '''`task` has a domain's name, its instructions and an input.'''
    text = task['input']
    if task['domain'] not in GUIDES:
        reply = model.ask(NL.join([task['instructions'], 'Reply with the answer alone.', text]))
        listed = re.findall('[^,. ][^,.]*', task['instructions'].partition('one of:')[2])
        return nearest(reply, {x: x.strip() for x in listed}) if listed else reply.strip()
    guide, head, _, tell = GUIDES[task['domain']]
    layout, echo, count = STYLE[task['domain']]
    names = {name: label for label, kinds in guide.items() for name in kinds}
    shots = [(x, name) for kinds in guide.values() for name, xs in kinds.items() for x in xs]
    random.Random(0).shuffle(shots)
    likely = [name for _, name in similar(text, shots, 2)]
    shots += similar(text, shots, count)
    lead = (lambda x: f'{glossed(x)} asks for:') if echo else (lambda x: f'{keywords(x)} {tell}:'.strip())
    if layout == 'chat':
        turns = [t for x, name in shots for t in (x, f'{lead(x)} {name}')] + [text, lead(text)]
        turns[0] = head + NL + turns[0]
    else:
        blocks = [f'{x}{NL}{lead(x)} {name}' for x, name in shots] + [text + NL + lead(text)]
        turns = [head, (NL * 2).join(blocks)]
    messages = [{'role': ('user', 'assistant')[i % 2], 'content': t} for i, t in enumerate(turns)]
    try:
        reply = model.ask(messages, max_tokens=5)
    except model.ModelError:  # some servers will not carry on from the assistant's words
        reply = model.ask(NL.join(turns), max_tokens=12)
    answer = interpret(reply, text, {**{label: label for label in guide}, **names}, shots, echo)
    if echo and answer == 'abbreviation' and not re.search('[A-Z][.]?[A-Z]|[a-z][.][a-z]|stands? for|stood for|abbreviat|acronym|initials|short|full (form|name)|letters', text):
        return 'description'  # nothing in the question is or asks for a short form
    if count and answer not in [names[n] for n in likely] and len(keywords(text).split()) > 1:
        return names[likely[-1]]  # the message's own words do not support the model's pick
    return answer
