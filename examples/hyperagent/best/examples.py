'''Invented demonstrations: label -> [(name that the model says, example), ...].'''


def table(text):
    out = {}
    for line in text.strip().splitlines():
        label, *items = line.split('|')
        out[label] = [tuple(i.split('=')) for i in items]
    return out


def named(text):
    rows = [line.split('|') for line in text.strip().splitlines()]
    return {label: [(name, i) for i in items] for label, name, *items in rows}


BANKING = named('''
card_arrival|card not arrived|Two weeks on and my new card has not come.|Can I track the card you posted?|Still no card in my mailbox
card_linking|link card|The card came, how do I add it in the app?|I found my missing card and want to reactivate it.|Where do I link a card to my profile?
exchange_rate|exchange rate|Where do your exchange rates come from?|What rate would I get today?|How is the foreign rate worked out?
card_payment_wrong_exchange_rate|wrong rate|The rate on my purchase abroad was off.|I paid in yen and the conversion overcharged me.|You applied a bad exchange rate to my payment.
extra_charge_on_statement|extra charge|My statement lists a dollar I never spent.|Why is a 1 pound charge showing as pending?|When will that odd little fee be refunded?
pending_cash_withdrawal|pending withdrawal|The cash I took out shows as pending.|The ATM gave me nothing but the transaction is in progress.|When will my withdrawal clear?
fiat_currency_support|supported currencies|Which currencies do you support?|May I keep a balance in francs?|Can I hold and exchange many different currencies?
card_delivery_estimate|delivery time|How many days does shipping a card take?|I need the card by Friday, can you rush it?|Can I pick the day it gets delivered?
automatic_top_up|auto top-up|Can my balance refill itself when low?|Where is the auto top-up setting?|I want money added on a schedule.
card_not_working|card not working|My card fails in every shop.|I think the card is broken.|Why has my physical card stopped working?
exchange_via_app|convert currency|I want to swap my dollars for euros.|How do I change to another currency in the app?|Can the app turn GBP into USD?
lost_or_stolen_card|card stolen or lost|Someone took my wallet and cards!|A thief has my card, please freeze it.|I cannot find my card anywhere.
age_limit|age limit|How old must I be to join?|Could my kids open accounts?
pin_blocked|pin blocked|I typed the wrong PIN too often.|How can I get my PIN unlocked?
contactless_not_working|contactless|Tapping to pay does nothing.|How can I get contactless going?
top_up_by_bank_transfer_charge|transfer or top-up fee|Does topping up by transfer cost anything?|Do you take SEPA or SWIFT payments?|Will I be charged for receiving money?
''')

TREC = table('''
abbreviation|abbreviation=What do the letters UNHCR stand for ?|abbreviation=What is the short form of kilowatt ?|abbreviation=What is HTTPS ?|abbreviation=What does the acronym OLED mean ?
entity|animal=What bird builds the biggest nest ?|food=What do Poles eat at Easter ?|title=What film made Tom Hardy famous ?|color=What color is a ripe quince ?|disease=What is the fear of mirrors called ?|term=What do you call a young eel ?|substance=What is pewter made of ?|sport=What game is played with a shuttle ?|language=What language is spoken in Angola ?|product=What car did Volvo first sell ?|event=What war ended at Utrecht ?|title=What novel features Captain Wentworth ?|thing=What did Ada Lovelace invent ?|thing=Name a brass instrument .
description|definition=What is osmosis ?|reason=Why do onions sting the eyes ?|explanation=How does a zipper work ?|definition=What are tectonic plates ?|explanation=What is the origin of the handshake ?|explanation=How can I mend a tent ?|reason=What causes hail ?|definition=What does ad hoc mean ?|explanation=What is the difference between jam and jelly ?|reason=What is Ada Lovelace known for ?
human|person=Who designed the first kayak ?|person=What actor played the baker in Moonstruck ?|company=What company makes Duplo ?|team=What team won the 2004 cup ?|person=What was the middle name of Dickens ?|person=Who was Tycho Brahe ?|person=Which king lost at Flodden ?|group=Name a Swedish pop group .
location|place=Where do puffins nest ?|country=What country grows the most figs ?|city=What is the capital of Ghana ?|place=What river runs through Porto ?|state=Which state has the most barns ?|place=What is the tallest peak in Wales ?|place=Where can I find old maps ?
number|number=How many keys has an accordion ?|date=When did Tonga get a flag ?|number=How long does a mole live ?|date=What year did Verdi die ?|number=What is the population of Ghent ?|number=How much does a cello cost ?|number=What is the top speed of a hare ?|number=How far is Oslo from Bergen ?
''')

DOMAINS = {
    'banking': ('Classify each bank customer message by its topic.', 'Message', 'Topic', BANKING),
    'trec': ('Say what type of answer each question asks for.', 'Question', 'Answer type', TREC),
}

# Answer types that the model may name although no example does.
KINDS = {
    'abbreviation': 'acronym initials',
    'description': 'meaning origin cause difference purpose history function process',
    'human': 'actor actress author writer singer artist president king queen character band organization people player inventor',
    'location': 'river mountain continent island ocean sea lake capital town region address website planet',
    'number': 'year time age amount price cost money distance length height weight size speed temperature percentage duration population count quantity',
}
