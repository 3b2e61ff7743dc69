# Questions and their parses, model-written, in the notation of `describe` in test_question_parser.py.
# Failures on `development` have guided the training wordings.
development:
  # Distance
  "distance to the sofa in meters": distance sofa; unit 1
  "How far off is the espresso machine?": distance espresso machine
  "how many feet to the recycling bin": distance recycling bin; unit 0.3048
  "I need the stapler. How far is it?": distance stapler
  "Give me the range to the fire extinguisher, in centimetres.": distance fire extinguisher; unit 0.01
  "Along the floor, how far am I from the closest point of the armchair?": distance armchair
  "What's the gap between you and the bookcase?": distance bookcase
  "hwo far is the fridge": distance fridge
  "Could you please tell me how far away the floor lamp is?": distance floor lamp
  "In a straight line, how many metres separate the robot from the kitchen counter?": distance kitchen counter; unit 1
  "How close am I to the radiator? Inches please.": distance radiator; unit 0.0254
  "whiteboard distance?": distance whiteboard
  "From where I stand, how distant is the Christmas tree?": distance christmas tree
  "How far is the nearest chair?": distance chair[nearest]
  "How far away is the keyboard by the paper cup?": distance keyboard[near paper cup]
  "how far is the plant on my left in mm": distance plant[left]; unit 0.001
  "Tell me the distance from here to the chest of drawers. Just the number.": distance chest of drawers
  "Roughly how much space is there between me and the long bench?": distance long bench
  "The dehumidifier - how many meters away is that?": distance dehumidifier; unit 1
  "I'm wondering how near the umbrella stand is to us.": distance umbrella stand
  "How far is <|object_ref_start|> from me?": distance @0
  "Estimate your distance from the zorblax.": distance zorblax
  "How far apart are the sofa and the television?": distance sofa; from television
  "distance between bed and wardrobe in cm": distance bed; from wardrobe; unit 0.01
  "How many inches lie between the mouse and the laptop?": distance mouse; from laptop; unit 0.0254
  "How far is the piano from the window, closest point to closest point?": distance piano; from window
  "Measure the gap from the round table to the TV stand.": distance round table; from tv stand
  "What's the separation of the kettle and the toaster?": distance kettle; from toaster
  "how close is the bin to the desk": distance bin; from desk
  "What is the distance between <|object_ref_start|> and <|object_ref_start|>?": distance @0; from @1
  "The stool and the easel: how far are they from each other, in feet?": distance stool; from easel; unit 0.3048
  "How far is the mug on the desk from the printer?": distance mug[on desk]; from printer
  "If I stand at the sink, how far away is the oven?": distance oven; at sink
  # Direction
  "Where is the backpack?": direction backpack
  "Where's the coffee machine from me: front, behind, left or right?": direction coffee machine; sides front, behind, left, right
  "Is the sofa on my left or right?": direction sofa; sides left, right
  "is the door ahead or behind": direction door; sides ahead, behind
  "Is the tall lamp to my left or to my right?": direction tall lamp; sides left, right
  "Which way is the water cooler?": direction water cooler
  "Left or right: which side is the guitar on?": direction guitar; sides left, right
  "Is the printer in front of me or behind me?": direction printer; sides front, behind
  "Relative to the robot, is the crate front-left, front-right, back-left or back-right?": direction crate; sides front-left, front-right, back-left, back-right
  "direction of the filing cabinet (left/right/front/back)": direction filing cabinet; sides left, right, front, back
  "I'm after the first aid kit. Which side of me is it on?": direction first aid kit
  "Should I turn left or right to face the microwave?": direction microwave; sides left, right
  "Answer with one word. Is the beanbag behind you, ahead of you, to your right or to your left?": direction beanbag; sides behind, ahead, right, left
  "in which direction does the night light lie": direction night light
  "Is the lamp to the left or right of the sofa?": direction lamp; from sofa; sides left, right
  "Where is the mouse relative to the keyboard?": direction mouse; from keyboard
  "From my viewpoint, is the vase in front of or behind the fruit bowl?": direction vase; from fruit bowl; sides front, behind
  "If I stand by the stove and face the sofa, where is the fridge?": direction fridge; at stove; facing sofa
  "I am sitting on the couch facing the TV. Is the window on my left or right?": direction window; at couch; facing tv; sides left, right
  "Imagine you're at the desk, looking towards the door. Which side is the bin on?": direction bin; at desk; facing door
  "Facing the mirror, is the towel to my right or my left?": direction towel; facing mirror; sides right, left
  "Where is the piano?\nA. left\nB. right\nC. behind": direction piano; sides left, right, behind; choices ABC
  "Which side is the cot on? (a) right (b) left": direction cot; sides right, left; choices ab
  "wheres the left luggage locker": direction left luggage locker
  "Whereabouts is the box under the table?": direction box[under table]
  "Is <|object_ref_start|> to my left or right?": direction @0; sides left, right
  "Would I find the hamper on my right-hand side or my left-hand side?": direction hamper; sides right, left
  "sofa: left, right, ahead or behind?": direction sofa; sides left, right, ahead, behind
  # Nearest and farthest
  "Which is closer to me, the sofa or the table?": nearest sofa, table
  "Am I nearer to the bed or the desk?": nearest bed, desk
  "Which would I reach first, the fridge or the light switch?": nearest fridge, light switch
  "closer: plant or lamp": nearest plant, lamp
  "Of the oven, the sink and the dishwasher, which one's nearest?": nearest oven, sink, dishwasher
  "Which of (chair, stool, floor fan) is closest to the tv?": nearest chair, stool, floor fan; from tv
  "Is the bin or the printer closer to the door?": nearest bin, printer; from door
  "Is the rug nearer the bed or the wardrobe?": nearest bed, wardrobe; from rug
  "Between the tool box and the ladder, which is the shorter distance from you?": nearest tool box, ladder
  "Pick the nearer one: monitor or telephone.": nearest monitor, telephone
  "Which is farther away, the piano or the harp?": farthest piano, harp
  "whats further from me the couch or the tv": farthest couch, tv
  "Which of the cooker, the kettle and the bread bin is furthest from the window?": farthest cooker, kettle, bread bin; from window
  "Which of these is closest to me?\nA. sofa\nB. coffee table\nC. lamp": nearest sofa, coffee table, lamp; choices ABC
  "Which is nearer, the chair by the window or the ottoman?": nearest chair[near window], ottoman
  "I can go to the charger or the workbench. Which is closer?": nearest charger, workbench
  "Name whichever is more distant from the robot, the pallet or the forklift.": farthest pallet, forklift
  "Which is closer, <|object_ref_start|> or <|object_ref_start|>?": nearest @0, @1
  "teddy bear vs. globe, which is nearer to where I am?": nearest teddy bear, globe
  # Count
  "How many chairs are there?": count chair
  "Count the boxes.": count box
  "number of shelves in this room": count shelf[room]
  "how many TVs are in here": count tv[room]
  "How many people can you see?": count person
  "Tell me how many throw pillows are on the sofa.": count throw pillow[on sofa]
  "How many chairs are on my left?": count chair[left]
  "How many stools are within 2 m?": count stool[2m]
  "What's the total number of wine glasses?": count wine glass
  "How many table(s) have you seen?": count table
  "Give me a count of the chests of drawers, digits only.": count chest of drawers
  "how mnay monitors": count monitor
  "This room has how many potted plants?": count potted plant[room]
  "How many red cups are within three feet of the sink?": count red cup[0.91m sink]
  "Please tally up the benches behind you.": count bench[behind]
  "I'm taking inventory. How many laptops do we have here?": count laptop[room]
  "bookcase count": count bookcase
  "How many chairs stand around the dining table?": count chair[near dining table]
  "On the counter, how many knives are there?": count knife[on counter]
  "How many lamps are there? A. 1 B. 2 C. 3": count lamp; choices ABC
  # Exists
  "Is there a piano in this room?": exists piano[room]
  "any fire extinguishers around?": exists fire extinguisher
  "Have you seen a skateboard anywhere?": exists skateboard
  "Do you see a bed? Yes or no.": exists bed
  "Is there a microwave here?": exists microwave[room]
  "Does this room contain a bathtub?": exists bathtub[room]
  "Is the sofa on my left?": exists sofa[left]
  "Is the lamp left of the bed?": exists lamp[left bed]
  "Check whether there's a cat under the table.": exists cat[under table]
  "Did you come across any traffic cones?": exists traffic cone
  "Is there anything behind me?": exists *[behind]
  "is there a bin within 1.5 metres of me": exists bin[1.5m]
  "Can you spot a pair of scissors?": exists pair of scissors
  "Is a clock hanging above the fireplace?": exists clock[above fireplace]
  "I'm looking for a whiteboard. Is there one in here?": exists whiteboard[room]
  "Got a printer?": exists printer
  "Tell me if a treadmill is present.": exists treadmill
  "Is the remote on the coffee table?": exists remote[on coffee table]
  "Does the desk have a monitor on it?": exists monitor[on desk]
  "Are there chairs next to the window?": exists chair[near window]
  "Would I find a toaster in the room?": exists toaster[room]
  # What
  "What is on my left?": what *[left]
  "what's behind you": what *[behind]
  "What is the closest thing to me?": what *[nearest]
  "What's on the sofa?": what *[on sofa]
  "Name the object directly ahead.": what *[front]
  "What do I have to my right?": what *[right]
  "Which object is nearest to the fridge?": what *[nearest fridge]
  "What is under the desk?": what *[under desk]
  "Tell me what sits next to the printer.": what *[near printer]
  "What lies to the right of the bed?": what *[right bed]
  "What's the farthest object from you?": what *[farthest]
  "What is the nearest thing on my right?": what *[right nearest]
  "I'm standing by the bed and facing the window. What is behind me?": what *[behind]; at bed; facing window
  "What hangs over the couch?": what *[above couch]
  "thing in front of the robot?": what *[front]
  # Size, width, height, top
  "How big is the rug?": size rug
  "How long is the long table, in centimetres?": size long table; unit 0.01
  "longest side of the suitcase in inches": size suitcase; unit 0.0254
  "What does the sofa measure along its longest dimension?": size sofa
  "Give me the length of the workbench in mm.": size workbench; unit 0.001
  "What size is the monitor on the desk?": size monitor[on desk]
  "How many cm long is the keyboard?": size keyboard; unit 0.01
  "What's the largest extent of the beanbag?": size beanbag
  "How large is <|object_ref_start|>?": size @0
  "How wide is the doorway?": width doorway
  "width of the tv stand, cm": width tv stand; unit 0.01
  "How many feet across is the round rug?": width round rug; unit 0.3048
  "What's the wardrobe's width?": width wardrobe
  "I want to move the dresser. How wide is it?": width dresser
  "How tall is the tall cabinet?": height tall cabinet
  "height of fridge in metres": height fridge; unit 1
  "What is the floor lamp's height, in feet?": height floor lamp; unit 0.3048
  "From bottom to top, how many centimeters is the bottle?": height bottle; unit 0.01
  "how tall's the stool": height stool
  "Measure how tall the nearest plant stands.": height plant[nearest]
  "How high is the top of the desk above the floor?": top desk
  "How far off the ground is the top of the monitor, in cm?": top monitor; unit 0.01
  "At what height is the counter's top surface?": top counter
  "How high up does the bookshelf reach?": top bookshelf
  # Last seen
  "When did you last see the backpack?": when_seen backpack
  "How long ago was the cat last seen?": when_seen cat
  "last time you saw my keys?": when_seen key
  "How many seconds since I saw the trolley?": when_seen trolley
  "When was the red toolbox most recently spotted?": when_seen red toolbox
  "Where did you last see my glasses?": where_seen glasses
  "where was the wheelchair last seen": where_seen wheelchair
  "I lost my phone. Where did you see it last?": where_seen phone
  "Last known location of the pallet jack?": where_seen pallet jack
  "Do you remember where you saw the watering can?": where_seen watering can
  # Declined
  "How many chairs are in the kitchen?": declined
  "Is there a towel in the bathroom?": declined
  "How far is the bedroom lamp's switch from the hallway?": declined
  "Where is the printer upstairs?": declined
  "Was there a box here yesterday?": declined
  "How many people are in view right now?": declined
  "Where was the chair ten minutes ago?": declined
  "When did you first see the sofa?": declined
  "How many cups were on the table this morning?": declined
  "Which chair is not near the table?": declined
  "Is there no sofa?": declined
  "How many chairs aren't at the desk?": declined
  "Count the stools, except the broken ones.": declined
  "How far is the other chair?": declined
  "How far is the second closest table?": declined
  "Are both lamps on my left?": declined
  "Are all the chairs behind me?": declined
  "Are the desk and the table the same height?": declined
  "Is there another bin?": declined
  "How far is the door that is open?": declined
  "Where is the chair that someone is sitting on?": declined
  "How many monitors are switched on?": declined
  "Is the window open?": declined
  "How far is the man carrying a box?": declined
  "How high is the seat of the chair?": declined
  "How long is the table's leg?": declined
  "How wide is the handle of the fridge?": declined
  "How many drawers does the dresser have?": declined
  "Is the table taller than 1 m?": declined
  "Is the sofa more than 3 metres away?": declined
  "Which is bigger, the bed or the sofa?": declined
  "Which is taller, the lamp or the shelf?": declined
  "Is the bin closer than the desk?": declined
  "How much farther is the bed than the desk?": declined
  "How many boxes are wider than 40 cm?": declined
  "How tall is the biggest plant?": declined
  "Will the sofa fit through the door?": declined
  "How many steps to the fridge?": declined
  "How long is the path to the door, going around the table?": declined
  "How long will it take to reach the sofa?": declined
  "What is at my 3 o'clock?": declined
  "Is the window north of the bed?": declined
  "At what angle is the lamp, in degrees?": declined
  "Where is the tv, as a clock direction?": declined
  "What's the area of the rug?": declined
  "What is the volume of the fridge in litres?": declined
  "How heavy is the armchair?": declined
  "How deep is the bookshelf?": declined
  "How big is this room?": declined
  "How high is the ceiling?": declined
  "How long is the left wall?": declined
  "How wide is the corridor?": declined
  "What colour is the sofa?": declined
  "What is the table made of?": declined
  "What is the whiteboard for?": declined
  "What brand is the tv on my left?": declined
  "What shape is the table in front of me?": declined
  "How far is the sofa and how tall is it?": declined
  "Is there a printer? If so, where?": declined
  "Where are the bed and the desk?": declined
  "What are the width and height of the door?": declined
  "How many chairs and tables are there?": declined
  "Is there a cat or a dog?": declined
  "Are there more chairs than tables?": declined
  "Which did you see first, the sofa or the bin?": declined
  "In what order did the lamp, bed and door appear?": declined
  "How do I get to the fridge?": declined
  "Plan a route from the bed to the door.": declined
  "Go to the sofa.": declined
  "Turn left and move forward two meters": declined
  "Bring me the cup on the table.": declined
  "Hello, how are you?": declined
  "How far is the moon?": declined
  "What time is it?": declined
  "Tell me a joke about chairs": declined
  "Wie weit ist das Sofa entfernt?": declined
  "¿Cuántas sillas hay?": declined
  "Où est la table ?": declined
  "沙发有多远？": declined
  "asdf qwer": declined
  "sofa": declined
  "How far is it?": declined
  "Describe the room.": declined
  "What is between the sofa and the tv?": declined
  "What is inside the cupboard?": declined
  "How many books are in the box?": declined
  "Which way is the chair facing?": declined
  "Is the tv visible from the bed?": declined
  "Can I reach the shelf without moving?": declined
  "I am washing my hands. What is behind me?": declined
  "With my back to the window, where is the desk?": declined
  "If I turn around, is the sofa on my left or right?": declined
  "I'm facing the bed with a lamp on my right. Where is the door?": declined
  "After I move two metres forward, how far is the table?": declined
  "Where is the leftmost chair?": declined
  "How far is Maria's desk?": declined
  "How far is the mug with the blue logo?": declined
  "Is the picture above or below the shelf?": declined
  "How many kinds of chairs are there?": declined
  "Where should I put the vase?": declined
  "How far is the chair opposite the door?": declined
  "Are there exactly three chairs?": declined
  # More of every kind
  "Any chance you could tell me how many yards off the trebuchet is?": distance trebuchet; unit 0.9144
  "dist to nearest dustbin pls": distance dustbin[nearest]
  "My neighbour wants the pressure gauge. How far from us is it?": distance pressure gauge
  "Report, in millimetres, the robot's distance to the tall stool.": distance tall stool; unit 0.001
  "Just how far away from you does that hatstand sit?": distance hatstand
  "how far am i frm the dog basket": distance dog basket
  "Between here and the vending kiosk there's how many feet?": distance vending kiosk; unit 0.3048
  "What would a rangefinder read if aimed at the tuba case?": distance tuba case
  "How far's the cushion under the piano stool?": distance cushion[under piano stool]
  "Closest point, floor plane: distance to the glass cabinet?": distance glass cabinet
  "How big a gap is there between the washer and the drying cabinet?": distance washer; from drying cabinet
  "cot to changing mat, how many cm": distance cot; from changing mat; unit 0.01
  "I want to run a cable from the modem to the smart tv. How far apart are they?": distance modem; from smart tv
  "Do you know the spacing of the two-drawer unit and the plotter?": distance two-drawer unit; from plotter
  "How near to the hearth rug is the log store, in inches?": distance log store; from hearth rug; unit 0.0254
  "Tell me how far <|object_ref_start|> lies from the sink.": distance @0; from sink
  "The mop - is that off to your left or your right?": direction mop; sides left, right
  "behind or ahead: the water butt": direction water butt; sides behind, ahead
  "Whereabouts would the sewing box be, seen from here?": direction sewing box
  "Is the cat flap rear-left or rear-right of me?": direction cat flap; sides rear-left, rear-right
  "Using only 'left' or 'right', say where the gong is.": direction gong; sides left, right
  "which side of the bed is the bedside lamp": direction bedside lamp; from bed
  "Say I'm next to the kiln, facing the pottery wheel. Is the apron hook to my left, right or back?": direction apron hook; at kiln; facing pottery wheel; sides left, right, back
  "Does the floor polisher lie in front of the robot or behind it?": direction floor polisher; sides front, behind
  "Where abouts is the round mat?\nA) front\nB) back\nC) left\nD) right": direction round mat; sides front, back, left, right; choices ABCD
  "wich way is the fire door": direction fire door
  "Seen from the camera, is the mug left or right of the teapot?": direction mug; from teapot; sides left, right
  "I've got to water the yucca. Do I head left or right?": direction yucca; sides left, right
  "Which direction from you is the counter bell, front, right, behind, or left?": direction counter bell; sides front, right, behind, left
  "Which am I closest to out of the hob, the larder fridge and the pedal bin?": nearest hob, larder fridge, pedal bin
  "nearer to you: xylophone or bongo": nearest xylophone, bongo
  "If I set off now, would I get to the lectern or the flagpole first?": nearest lectern, flagpole
  "Which sits nearer the window, the fern stand or the writing desk?": nearest fern stand, writing desk; from window
  "There's a hammock and a swing seat. Which one's closer?": nearest hammock, swing seat
  "Is the light meter or the long lens the closer of the two?": nearest light meter, long lens
  "Tell me which is least far from the robot, the crate or the keg.": nearest crate, keg
  "Which is the more distant, the dartboard or the jukebox?": farthest dartboard, jukebox
  "Am I further from the airer or from the boiler?": farthest airer, boiler
  "of the mop, the pail and the broom whats furthest from the door": farthest mop, pail, broom; from door
  "How many beer mats can you make out?": count beer mat
  "Could you tot up the folding tables?": count folding table
  "no of fire buckets in this room": count fire bucket[room]
  "I'd like to know how many bookends sit on the mantel.": count bookend[on mantel]
  "How many loudspeakers are off to my right?": count loudspeaker[right]
  "How many people are within five metres of the robot?": count person[5m]
  "Count every box file you've seen.": count box file
  "What's the tally on armchairs in here?": count armchair[room]
  "howmany stools": count stool
  "How many sets of drawers do you know about? Number only.": count set of drawers
  "Is there a defibrillator anywhere about?": exists defibrillator
  "Don't suppose you've seen a stepladder?": exists stepladder
  "Has this room got a sprinkler?": exists sprinkler[room]
  "yes or no, theres a snorkel on the bench": exists snorkel[on bench]
  "Is the tea trolley behind us?": exists tea trolley[behind]
  "Can you confirm the presence of a smoke hood?": exists smoke hood
  "Are there any plug sockets within 50 cm of the desk?": exists plug socket[0.5m desk]
  "Is the ukulele to the right of the amp?": exists ukulele[right amp]
  "I could use a bottle brush. Have you spotted one?": exists bottle brush
  "anything under the bunk?": exists *[under bunk]
  "What's that over on my left?": what *[left]
  "Identify whatever is right behind the robot.": what *[behind]
  "What have we got on top of the filing unit?": what *[on filing unit]
  "closest object to the aquarium?": what *[nearest aquarium]
  "Which thing is dead ahead of you?": what *[front]
  "What is there beside the nearest door?": what *[near door[nearest]]
  "How long would you say the canoe is, in feet?": size canoe; unit 0.3048
  "biggest dimension of the floor safe, mm": size floor safe; unit 0.001
  "What's the overall size of that left-luggage trolley?": size left-luggage trolley
  "Along its longest edge, the picnic hamper is how many inches?": size picnic hamper; unit 0.0254
  "How broad is the welsh dresser?": width welsh dresser
  "Can I have the width of the long planter in centimetres?": width long planter; unit 0.01
  "how wide's the fish tank on my right": width fish tank[right]
  "The grandfather clock stands how tall?": height grandfather clock
  "Need the hieght of the bar table in cm": height bar table; unit 0.01
  "What's the tall vase's height? Metres, please.": height tall vase; unit 1
  "How far above the ground does the top of the dartboard come?": top dartboard
  "Height of the worktop's surface off the floor, in inches?": top worktop; unit 0.0254
  "How long since you last laid eyes on the tortoise?": when_seen tortoise
  "When did the robot most recently detect the mail sack?": when_seen mail sack
  "Where was it that you last saw the torque wrench?": where_seen torque wrench
  "My earmuffs are gone. Where were they last seen?": where_seen earmuff
  "How many stools are in the conservatory?": declined
  "Is there a kettle on the third floor?": declined
  "Where was the mop at lunchtime?": declined
  "How many crates arrived since Tuesday?": declined
  "Which lamps aren't plugged in?": declined
  "Is there a desk with nobody at it?": declined
  "How far is the third pillar along?": declined
  "How far is the next bin after this one?": declined
  "Are the two sofas equally far from me?": declined
  "Where's the printer that jams all the time?": declined
  "How many windows are ajar?": declined
  "How tall is the woman waving at us?": declined
  "How wide is the piano's keyboard lid?": declined
  "How high is the bottom rung of the ladder?": declined
  "Is the wardrobe under two metres tall?": declined
  "Which is the roomier, the chest or the trunk?": declined
  "Is the easel nearer to me than the plinth?": declined
  "How many paces would get me to the lift?": declined
  "What's the driving distance to the dock, avoiding the pallets?": declined
  "Is the safe at my ten o'clock?": declined
  "What's to the south of the table?": declined
  "By how many degrees is the screen tilted?": declined
  "How many litres does the fish tank take?": declined
  "How much floor does the rug cover?": declined
  "How far is it from wall to wall?": declined
  "Is the sofa leather or cloth?": declined
  "What do people use the thing on my left for?": declined
  "How tall and how far is the cactus?": declined
  "Count the forks as well as the spoons.": declined
  "Which turned up earlier in the video, the harp or the drum?": declined
  "Talk me through getting from the sofa to the porch.": declined
  "Scoot over to the bookcase, would you?": declined
  "Nice weather we're having.": declined
  "Quanto è alta la sedia?": declined
  "I'm kneeling to tie my shoe. What's on my right?": declined
  "Once I've spun round, what will be ahead?": declined
  "Where is the spare key hidden?": declined
  "How many mugs are in the dishwasher?": declined
  "How far is the cheaper of the two lamps?": declined
  "Is every desk near a window?": declined
# These never guided the wordings. After adding wordings to fix them, write a new set.
held_out:
  "What sort of distance are we talking to the bread oven, in metres?": distance bread oven; unit 1
  "how far 2 the snooker table": distance snooker table
  "The plumber needs the stopcock. How far away is it?": distance stopcock
  "State the distance separating you from the long radiator, in feet.": distance long radiator; unit 0.3048
  "Am I far from the cloakroom rail? How many metres?": distance cloakroom rail; unit 1
  "From this spot, straight line, how far to the nearest plinth?": distance plinth[nearest]
  "distnace to the salt lamp": distance salt lamp
  "How many centimetres away from the robot is the footlocker?": distance footlocker; unit 0.01
  "Kindly work out how far off the speaker behind me is.": distance speaker[behind]
  "So how close are we to that paper lantern, then?": distance paper lantern
  "What distance is there between the harpsichord and the bay window?": distance harpsichord; from bay window
  "sink to fridge, inches": distance sink; from fridge; unit 0.0254
  "Take the cat bed and the scratching mat. What's the gap between them?": distance cat bed; from scratching mat
  "How many feet is the projector trolley from the whiteboard?": distance projector trolley; from whiteboard; unit 0.3048
  "Nearest edge to nearest edge, how far apart do the twin bed and the tallboy sit?": distance twin bed; from tallboy
  "How far from <|object_ref_start|> is the waste chute?": distance waste chute; from @0
  "Is the ironing pile on my right, or is it on my left?": direction ironing pile; sides right, left
  "ahead, behind, left or right - the tumble drier?": direction tumble drier; sides ahead, behind, left, right
  "Which way do I face to see the cuckoo clock?": direction cuckoo clock
  "Does the robot have the bike pump in front or behind?": direction bike pump; sides front, behind
  "One word: where's the spin bike, left, right, front or back?": direction spin bike; sides left, right, front, back
  "Is the soap tray left or right of the basin, as I see it?": direction soap tray; from basin; sides left, right
  "Suppose you were standing beside the altar looking at the organ. Where would the font be?": direction font; at altar; facing organ
  "I must polish the trophy shelf. Which side of me is it?": direction trophy shelf
  "In what direction is the round pouffe? A. front-left B. front-right C. back-left D. back-right": direction round pouffe; sides front-left, front-right, back-left, back-right; choices ABCD
  "wher is the light panel": direction light panel
  "Tell me if the coal scuttle is to your left or to your right.": direction coal scuttle; sides left, right
  "Relative to the way I'm pointing, where does the tea urn lie?": direction tea urn
  "Whereabouts is the lamp next to the daybed?": direction lamp[near daybed]
  "Which of the two is nearer me, the snare drum or the music rack?": nearest snare drum, music rack
  "bidet or bath, whats closest": nearest bidet, bath
  "Would the robot arrive at the cage or the feed bin sooner?": nearest cage, feed bin
  "Which stands nearest the stove: the stool, the veg rack or the bread crock?": nearest stool, veg rack, bread crock; from stove
  "We could use the plotter or the laser printer. Which is nearer?": nearest plotter, laser printer
  "Are you closer to the left-hand drive car or the van?": nearest left-hand drive car, van
  "Name the closer item: tea light, coaster.": nearest tea light, coaster
  "Which is further off, the scarecrow or the shed door?": farthest scarecrow, shed door
  "Out of the loom, the spindle and the basket, which lies farthest from me?": farthest loom, spindle, basket
  "is the sink or the hob more distant from the fridge": farthest sink, hob; from fridge
  "How many bar towels did you come across?": count bar towel
  "Give a total for the gym benches.": count gym bench
  "how many wall lights r in this room": count wall light[room]
  "Can you tell me how many jars are on the top of the dresser?": count jar[on dresser]
  "How many crates have I got behind me?": count crate[behind]
  "Number of children within 10 feet?": count child[3.05m]
  "Count up the bunches of flowers, please.": count bunch of flowers
  "Exactly how many kneelers does this room contain?": count kneeler[room]
  "I'm ordering covers for the bar stools. How many are there?": count bar stool
  "How many PCs are there altogether? Answer with a digit.": count pc
  "Is there a carbon monoxide alarm in here, yes or no?": exists carbon monoxide alarm[room]
  "Seen any mousetraps?": exists mousetrap
  "Would this room happen to have a sofa bed?": exists sofa bed[room]
  "Let me know whether a wheelie case is under the bench.": exists wheelie case[under bench]
  "Is the hat box to my right?": exists hat box[right]
  "Did your camera ever catch a unicycle?": exists unicycle
  "is ther a plug within a metre of the bed": exists plug[1m bed]
  "Is the piano lamp in front of the sheet music?": exists piano lamp[front sheet music]
  "We need a funnel. Is there one around?": exists funnel
  "Is something sitting on the ottoman?": exists *[on ottoman]
  "What's that thing off to your right?": what *[right]
  "Tell me what is at the robot's rear.": what *[behind]
  "What's been placed on the sideboard?": what *[on sideboard]
  "Which item is nearest the fire door?": what *[nearest fire door]
  "whats straight in front": what *[front]
  "What can you see beneath the workbench on my left?": what *[under workbench[left]]
  "What's the rowing boat's length in yards?": size rowing boat; unit 0.9144
  "longest edge, floor tile, mm": size floor tile; unit 0.001
  "About how large is the tall urn?": size tall urn
  "We're shipping the sea chest. How long is its longest side, in inches?": size sea chest; unit 0.0254
  "What width is the serving hatch?": width serving hatch
  "The wide bookcase is how many centimetres across?": width wide bookcase; unit 0.01
  "Tell me how wide the closest door is.": width door[nearest]
  "How tall's that totem pole, in feet?": height totem pole; unit 0.3048
  "coat stand hieght in metres": height coat stand; unit 1
  "Could you measure the height of the stack of crates?": height stack of crates
  "How high off the ground is the top of the butcher's block?": top butcher's block
  "At what height above the floor is the altar's upper surface, in cm?": top altar; unit 0.01
  "How long ago did you last notice the hamster ball?": when_seen hamster ball
  "When was the floor sweeper last spotted?": when_seen floor sweeper
  "Where did the robot last come across the sack truck?": where_seen sack truck
  "Dad has lost his hearing aid. Where did you see it last?": where_seen hearing aid
  "How many lockers are in the changing room?": declined
  "Is there a sofa down in the cellar?": declined
  "Was the ladder here on Friday?": declined
  "How many people are on screen at this very second?": declined
  "Which boxes haven't been opened?": declined
  "Is there a table without a cloth?": declined
  "Where's the fourth locker?": declined
  "How far is the other one of the two sinks?": declined
  "Do all the desks have a lamp?": declined
  "Where is the tap that drips?": declined
  "How many candles are burning?": declined
  "How far is the dog chewing a slipper?": declined
  "How long is the kettle's flex?": declined
  "How high are the arms of the sofa?": declined
  "Is the bench longer than six feet?": declined
  "Which is the lower, the stool or the pouffe?": declined
  "Is the oven further away than the sink?": declined
  "How many strides is it to the gate?": declined
  "How far would I walk to the bed if I skirt the rug?": declined
  "What's at two o'clock from me?": declined
  "Does the window face east?": declined
  "What angle do I turn through to face the easel?": declined
  "What does the anvil weigh?": declined
  "How many square feet is the lounge?": declined
  "How tall are the walls?": declined
  "Is the vase on my left blue?": declined
  "Why is there a bucket under the sink?": declined
  "Where is the safe and how big is it?": declined
  "How many cups plus saucers?": declined
  "List the things in the order you saw them.": declined
  "What turns do I make to reach the lift?": declined
  "Reverse up to the charger.": declined
  "You're doing a great job.": declined
  "Hoeveel tafels staan hier?": declined
  "I'm halfway up the ladder. What is on my left?": declined
  "If the sofa were pushed to the wall, how far would it be?": declined
  "Where do the spoons live?": declined
  "How many shirts are inside the wardrobe?": declined
  "How tall is the newer fridge?": declined
  "Is each bed next to a locker?": declined
