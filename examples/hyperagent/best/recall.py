'''Finds the invented examples nearest to an input, to show to the model. They are not in the prefix.'''

import math
import re
from collections import Counter

from examples import BANKING

MORE = '''
card_arrival|I am still waiting for the card I ordered.|My card never arrived, was it lost in the mail?|Is there tracking for the card you sent?|I have not received my new card yet.|Over a week gone, so where is that card?
card_linking|Linking my new card fails.|My lost card turned up, can I use it again?|Put an existing card back on the app.|Make the card I received show in the app.|Found it in a coat, please re-activate the card.
exchange_rate|Explain how you calculate exchange rates.|What is your current rate based on?|Are weekend exchange rates as good?|Who determines the rate you offer?
card_payment_wrong_exchange_rate|I bought shoes and the exchange rate was wrong.|My card payment used an incorrect rate.|I was charged more than the official rate overseas.|The rate applied to that item is not correct.
extra_charge_on_statement|An extra $1 fee sits on my statement.|I see an additional £1 charge on my account.|What is this unexplained €1 transaction?|Will the extra pound I was charged be reversed?
pending_cash_withdrawal|My ATM withdrawal is pending days later.|How long until a cash withdrawal posts?|The machine declined me but the cash is pending.|I withdrew money and it has not gone through.
fiat_currency_support|List the fiat currencies you accept.|How many currencies are available for holding?|Is my country's currency supported?|Do you handle multiple currencies?
card_delivery_estimate|How long will delivery to Canada take?|When should I expect a card to be delivered?|Ship it fast, I need it soon.|Is express delivery possible?|What is the wait time to get a card?
automatic_top_up|Top up my account automatically as funds run out.|Are auto top-ups limited?|Set a top-up at regular intervals while I travel.
card_not_working|My card doesn't work at all.|I am unable to use my card, please fix it.|The card won't work and keeps being declined.
exchange_via_app|Help me exchange money in the app.|Convert my EUR to AUD.|How do I switch between two currencies?|I would like to change currencies.|Exchange some USD for GBP.
lost_or_stolen_card|I lost my card and need it blocked.|Report a stolen card for me.|My card is missing and someone may be using it.|I left my purse on a train and it is gone.
age_limit|Is there a minimum age for opening an account?|My daughter is 15, may she sign up?|Is my son too young for your service?|Do you allow children?
pin_blocked|Please unblock my PIN.|Too many PIN attempts locked my card.|I forgot my PIN and need a reset.|My card is blocked after incorrect tries.
contactless_not_working|My contactless payment is not working.|The reader won't accept contactless.|Fix contactless on my card.
top_up_by_bank_transfer_charge|Is a bank transfer free of fees?|Is there a charge to top up?|May I add funds by SWIFT transfer?|What does a SEPA transfer cost?
'''
STOP = set('a an the i my me is are am to of for in on it and or do does you your can be this that with there please s'.split())


# Paraphrases share few words, so each group of like words also counts as one word.
GROUPS = {
    'CURRENCY': 'currenc|fiat|(usd|gbp|eur|aud|cad|chf|jpy|yen|euros|dollars|pounds|francs|pesos|rupees|rubles) ',
    'SWAP': 'exchang(?![a-z]* rate)|convert|swap|switch|chang(e|ing) ',
    'RATE': 'rates? |conversion|interbank',
    'WRONG': 'wrong|incorrect|mistake|error|overcharg|bad |inaccurate|not (right|correct)|too (much|high|low)|more than|less than',
    'BUY': 'bought|buy|purchas|paid|payment|item',
    'FEE': 'fees? |charg|cost|free |price',
    'ODD': 'extra |additional|unexplained|odd |strange|random|unknown|unexpected|1 |(a|one) (dollar|pound|euro) ',
    'CASH': 'atm|cash|withdr|machine|(took|take|taking) out',
    'PENDING': 'pending|in progress|processing|clear',
    'LATE': 'still|yet |(not|never) (been )?(arriv|receiv|come|came|got|here)|track|ago |waiting|where is my (new )?card',
    'POST': 'deliver|ship|arriv|mail|send|sent |order',
    'SOON': 'how (long|soon|fast|quick|many days)|soon|fast|quick|rush|urgent|express|expedit|asap|estimat|expect',
    'LINK': 'link|re ?activat|connect|attach|sync|regist|found|turned up|(old|existing) card',
    'GONE': 'lost|lose |stole|steal|theft|thief|robbed|mugged|missing|misplac|wallet|purse|police|(can ?)?not find',
    'AUTO': 'auto|itself|schedul|regular|recurring|interval|low ',
    'FUND': 'top(s|ped|ping)? ?up|refill|reload|add(ed|ing)? (money|funds)',
    'WIRE': 'transfer|sepa |swift|wire',
    'BROKEN': 'not (be |seem to |to )?(work|function)|stopped work|broke|fail|declin|reject|unable|faulty',
    'AGE': 'ages? |how old|old enough|years? old|young|child|kid|teen|minor|son |daughter|underage',
    'PIN': 'pin |passcode|attempts|tries ',
    'LOCK': '(un)?b?lock',
    'TAP': 'contact ?less|tap|nfc',
    'OFFER': 'support|accept|availab|hold|handle|(which|what) (fiat|currencies)',
}


def words(text):
    found = re.findall('[a-z0-9]+', text.lower().replace(chr(39) + 't', ' not'))
    line = ' ' + ' '.join(found) + ' '
    groups = {name for name, forms in GROUPS.items() if re.search(f' (?:{forms})', line)}
    return groups | {re.sub('(ing|ed|s|e)$', '', w)[:6] if len(w) > 3 else w for w in found if w not in STOP}


BANK = {label: [e for _, e in rows] for label, rows in BANKING.items()}
for line in MORE.strip().splitlines():
    label, *items = line.split('|')
    BANK[label] += items
BAGS = {k: Counter(w for e in [k, *rows] for w in words(e)) for k, rows in BANK.items()}
SPREAD = Counter(w for bag in BAGS.values() for w in bag)


def vector(counts):
    v = {w: (1 + math.log(c)) * math.log(1 + len(BAGS) / SPREAD[w]) for w, c in counts.items() if w in SPREAD}
    size = math.hypot(*v.values())
    return {w: x / size for w, x in v.items()}


def nearest(text):
    '''(likeness, label, its nearest example) for every label, best first.'''
    query = vector(Counter(words(text)))

    def like(counts):
        return sum(x * query.get(w, 0) for w, x in vector(counts).items())

    out = []
    for label, rows in BANK.items():
        score, example = max((like(Counter(words(e))), e) for e in rows)
        out.append((like(BAGS[label]) + score / 2, label, example))
    return sorted(out, reverse=True)
