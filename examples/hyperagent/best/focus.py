'''Reads a question's form, to check the model's answer type and to pick a reminder for it.'''

import re

NOUNS = {
    'human': 'person man woman men women actor actress author writer poet novelist artist painter singer composer musician president king queen emperor leader ruler dictator general senator governor minister pope scientist inventor explorer astronaut player athlete boxer pitcher comedian director character hero villain detective wife husband son daughter father mother brother sister company corporation firm manufacturer airline team band group organization university college tribe profession occupation star producer maker manager owner founder creator coach host champion mogul tycoon critic designer publisher',
    'location': 'place country nation city town capital state province county continent island river lake sea ocean bay mountain peak volcano desert park street airport museum building bridge region planet constellation website address location birthplace nationality',
    'number': 'number year date day month century time age population percentage percent temperature distance speed height length width depth weight size cost price salary rate amount odds chance probability expectancy span birthday score',
    'entity': 'animal bird dog fish insect mammal creature breed plant tree flower fruit vegetable food drink beer cocktail color colour film movie book novel song hymn poem play opera painting show series magazine newspaper sport game language religion disease drug medicine instrument car ship weapon metal element gas substance currency war battle event holiday word term letter symbol product toy organ method',
    'description': 'origin meaning definition difference history purpose function reason cause effect significance',
}
TYPE = {w: label for label, ws in NOUNS.items() for w in ws.split()}
BREAK = set('of in on at for to from by with that who which is are was were do does did has have had can will would the a an'.split())
VERBS = set('won wrote made became took gave led said sang saw ran built began lost held got went came drew sold'.split())
VAGUE = {'name', 'names', 'kind', 'kinds', 'type', 'types', 'sort', 'one'}
# (form, the types that it allows, the reminder's name, the reminder's question)
FORMS = [
    (r'stands? for$|abbreviat|acronym|full form', 'abbreviation', 'abbreviation', 'What does UNHCR stand for ?'),
    (r'^(what (is|are)|what does) (an? |the )?[A-Z.]{2,}( mean)?$', 'abbreviation', 'abbreviation', 'What is HTTPS ?'),
    (r'^how (many|much|long|far|old|tall|high|big|large|fast|deep|wide|often|hot|cold|heavy) |^when ', 'number', 'number', 'How wide is a canoe ?'),
    (r'^why |^how (do|does|did|can|is|are|was|were|come) (?!you say)|^what (causes|caused|makes|happened|happens) |^what .* (mean|(known|famous) for)$', 'description', 'explanation', 'Why does tin creak ?'),
    (r'^(who|whom|whose) ', 'human', 'person', 'Who tuned the bell ?'),
    (r'^where .*(come from|originate)$', 'description location', 'explanation', 'Where did the word gizmo come from ?'),
    (r'^where ', 'location', 'place', 'Where is Tartu ?'),
    (r'fear of |^how do you say |^what .* made (of|from)$', 'entity', 'term', 'What is the word for a young eel ?'),
    (r'^what (is|are) (an? )?(?!the )[A-Za-z-]+( [A-Za-z-]+)?(?<! called)$', 'description', 'definition', 'What is a gimbal ?'),
]
SAY = {'human': 'person', 'location': 'place', 'number': 'number', 'entity': 'thing', 'description': 'explanation'}


def singular(word):
    return next((w for w in (word, word.removesuffix('s'), word[:-3] + 'y' if word.endswith('ies') else '') if w in TYPE), None)


def head(words):
    '''The noun that a what-question asks about, if it is a known one.'''
    start = re.match(r'(?:(?:in|on|at|for|to|from) )?(?:what|which|name) (is |are |was |were |s )?', ' '.join(words))
    if not start:
        return None
    rest, found, inside, last = words[len(start[0].split()):], None, False, ''
    for word in rest:
        if word == 's':
            if not start[1]:
                break  # In a what-X's-Y question, X is asked for.
            found = None
        elif word in BREAK:
            if word == 'of' and (last in VAGUE or not inside):
                found, inside = None, False
            elif inside or word not in ('the', 'a', 'an'):
                break
        elif noun := singular(word):
            if found and word != noun and not start[1]:
                break  # Probably a verb.
            found, inside = noun, True
        elif found and word not in VAGUE:
            # Either the verb has come, or the known noun only described an unknown one.
            verb = word.endswith(('ed', 's')) or word in VERBS
            return found if verb else None
        else:
            inside = True
        last = word
    return found


def expect(text):
    '''(allowed types, a reminder's name, its question, whether the form is firm), or None.'''
    words = re.findall('[A-Za-z0-9][A-Za-z0-9.-]*', text)
    if not words:
        return None
    words[0] = words[0].lower()
    line = re.sub('^what s ', 'what is ', ' '.join(words))
    for form, allowed, name, question in FORMS:
        if re.search(form, line):
            return allowed.split(), name, question, True
    if noun := head(line.split()):
        return [TYPE[noun]], SAY[TYPE[noun]], f'What {noun} is it ?', False
    return None
